#include "runtime/dotnet/precode.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/text.h"
#include "os/gate.h"
#include "os/maps.h"

enum {
    STUB_PAGE_SIZE = 16 << 10,
    LONGEST_OPENING = 7,
};

/* A stub's first instruction reads a pointer from exactly one page further on. */
static const char *stub_name(struct cursor code)
{
    static const struct {
        const char *opcode;
        const char *name;
    } kinds[] = {
        {"\xff\x25", "stub FixupPrecode"},    /* jmp *OFFSET(%rip) */
        {"\x4c\x8b\x15", "stub StubPrecode"}, /* mov OFFSET(%rip), %r10 */
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct cursor in = code;
        size_t size = strlen(kinds[i].opcode);
        const void *opcode = cursor_take(&in, size);
        u32 reach = (u32)(size + sizeof(u32)) + cursor_u32(&in);
        if (!in.bad && memcmp(opcode, kinds[i].opcode, size) == 0 && reach == STUB_PAGE_SIZE)
            return kinds[i].name;
    }
    return NULL;
}

void precode_each(pid_t pid, void (*take)(void *context, u64 start, u64 size, const char *name),
                  void *context)
{
    struct proc_maps maps = {0};
    int memory = gate_memory_open(pid);
    if (memory < 0)
        return;
    proc_maps(pid, &maps);
    for (size_t i = 0; i < maps.count; i++) {
        const struct proc_mapping *page = &maps.items[i];
        u8 code[LONGEST_OPENING];
        if (page->end - page->start != STUB_PAGE_SIZE || !(page->prot & PROT_EXEC) ||
            (*page->path && !starts_with(page->path, "/memfd:")) ||
            !gate_memory_read_all(memory, page->start, code, sizeof code))
            continue;
        const char *name = stub_name(cursor_of(code, sizeof code));
        if (name)
            take(context, page->start, STUB_PAGE_SIZE, name);
    }
    proc_maps_free(&maps);
    close(memory);
}
