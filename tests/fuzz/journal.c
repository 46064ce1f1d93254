/* A journal of the store: loaded, and asked about the code that it lists. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/merge/code.h"

enum {
    LOOKUPS_MAX = 64
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* What is found must hold the address, and have its name inside the file. */
static void look_up(struct jit_view *view, u64 address, u64 time)
{
    struct jit_hit hit;
    if (!jit_view_find(view, address, time, &hit))
        return;
    if (address < hit.start || address >= hit.end ||
        !journal_name(view->code->journal, hit.method->name_at, hit.method->name_size))
        abort();
}

static void replay(struct jit_code *code, const struct jit_track *track)
{
    struct jit_view view = {.code = code, .until = UINT64_MAX};
    for (size_t i = 0; i < MIN(track->count, LOOKUPS_MAX); i++) {
        const struct jit_method *method = &track->methods[i];
        look_up(&view, method->start, method->time);
        look_up(&view, track->methods[track->count - 1 - i].start + 1, method->time);
    }
    jit_view_free(&view);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    int fd = memfd_create("journal", 0);
    if (write_all(fd, data, size) < 0)
        abort();
    struct jit_library library = {0};
    jit_library_load(&library, fd, NULL);
    for (size_t i = 0; i < library.count; i++) {
        struct jit_code *code = library.items[i];
        replay(code, &code->dump);
        replay(code, &code->map);
        struct ivmap left = jit_code_final(code);
        ivmap_free(&left);
    }
    jit_library_free(&library);
    close(fd);
    return 0;
}
