#include "symbols/capture/parts.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/notes.h"
#include "symbols/capture/kernel.h"
#include "symbols/elf/functions.h"
#include "symbols/elf/write.h"

enum {
    ROOM_FACTOR = 4,
    KALLSYMS_USUAL_SIZE = 4 << 20,
    SYMBOL_USUAL_SIZE = 64,
    BARE_CODE_MAX = 8 << 20,
    BARE_CODE_LIMITED = 768 << 10, /* it hardly packs; this holds all of musl */
    /* A smaller part is not worth packing, and may take any of what is left of the limit. */
    LARGE_SIZE = 48 << 10,
    /* The eighths of the limit that one large part may take, and that all may fill. Names matter
     * most, and may come last. */
    KALLSYMS_EIGHTHS = 2,
    UNWIND_EIGHTHS = 2,
    SYMBOLS_EIGHTHS = 7,
    LARGE_EIGHTHS = 7,
    /* Where not all names fit, the shortest functions are left out, in steps of this factor. */
    LEAST_SIZE_FIRST = 128,
    LEAST_SIZE_FACTOR = 4,
    LEAST_SIZE_LAST = 8192,
};

/* A part that is being written. */
struct draft {
    struct atomic_file file;
    struct output out;
};

void parts_init(struct parts *parts, const char *store, u64 limit)
{
    *parts = (struct parts){.store = store, .limit = limit};
    pthread_mutex_init(&parts->lock, NULL);
}

void parts_keep_failure(struct parts *parts, int status, const struct error *err)
{
    pthread_mutex_lock(&parts->lock);
    if (status < 0 && parts->status == 0) {
        parts->status = status;
        parts->failure = *err;
    }
    pthread_mutex_unlock(&parts->lock);
}

/* The spool shares the disk, and the samples matter more than one binary's names. */
static int check_disk(const char *store, u64 size, struct error *err)
{
    struct statvfs disk;
    if (statvfs(store, &disk) < 0 || !disk.f_blocks ||
        (u64)disk.f_bavail * disk.f_frsize / ROOM_FACTOR >= size)
        return 0;
    return fail(err, ENOSPC, "the disk of '%s' is nearly full", store);
}

/* `size` is a guess. */
static bool begin(struct parts *parts, const struct build_id *id, enum store_part part, u64 size,
                  unsigned eighths, struct draft *draft)
{
    struct error err;
    bool packed = parts->limit && size >= LARGE_SIZE;
    int status = check_disk(parts->store, packed ? size / 4 : size, &err);
    if (status == 0)
        status = store_begin(parts->store, id, part, &draft->file, &err);
    parts_keep_failure(parts, status, &err);
    if (status < 0)
        return false;
    draft->out = (struct output){
        .fd = draft->file.fd,
        .packed = packed,
        .shared_size = parts->limit ? &parts->size : NULL,
        .shared_limit = packed ? parts->limit / 8 * LARGE_EIGHTHS : parts->limit,
        .own_limit = packed ? parts->limit / 8 * eighths : parts->limit,
    };
    return true;
}

/* False if the limit had no room for it. */
static bool end(struct parts *parts, struct draft *draft, int status, bool wanted)
{
    struct error err;
    bool fitted = status != -EDQUOT || !parts->limit;
    if (!wanted || status < 0)
        parts->size -= draft->out.counted;
    if (wanted && fitted)
        parts_keep_failure(parts, store_end(&draft->file, status, &err), &err);
    else
        atomic_abandon(&draft->file);
    return fitted;
}

void parts_write_kallsyms(struct parts *parts, const struct symbol_source *source)
{
    struct draft draft;
    if (begin(parts, &source->id, STORE_KALLSYMS, KALLSYMS_USUAL_SIZE, KALLSYMS_EIGHTHS, &draft) &&
        !end(parts, &draft, kernel_write_symbols(&draft.out), true))
        parts->lost_names = true;
}

void parts_write_unwind(struct parts *parts, const struct symbol_source *source)
{
    struct elf_section frames = {0}, code = {0};
    struct draft draft;
    elffile_extent(source->file, ".eh_frame", &frames);
    elffile_extent(source->file, ".text", &code);
    u64 size = MAX(frames.size, code.size / 8);
    if (store_has(parts->store, &source->id, STORE_UNWIND) ||
        !begin(parts, &source->id, STORE_UNWIND, size, UNWIND_EIGHTHS, &draft))
        return;
    struct elffile *debug = debugfile_choose(source, ".debug_frame");
    int status = elf_write_unwind(&draft.out, source->file, debug, &source->id,
                                  parts->limit ? BARE_CODE_LIMITED : BARE_CODE_MAX);
    /* What was read from a file while somebody wrote over it must not stand under its old id. */
    if (!end(parts, &draft, status, !elffile_changed(source->file)))
        parts->lost_unwind = true;
}

static u64 guess_size(const struct functions *functions)
{
    u64 count = functions->held.count;
    for (size_t i = 0; i < functions->table_count; i++)
        count += functions->tables[i].symbols.count;
    return count * SYMBOL_USUAL_SIZE;
}

static size_t count_written(const struct draft *draft)
{
    struct elffile *file = elffile_open(dup(draft->file.fd));
    size_t count = file ? elffile_symbol_count(file) : 0;
    elffile_close(file);
    return count;
}

void parts_write_symbols(struct parts *parts, const struct symbol_source *source)
{
    struct elffile *old = elffile_open(store_peek(parts->store, &source->id, source->part));
    enum elf_grade old_grade = old ? elffile_grade(old) : ELF_FOREIGN;
    if (old_grade == ELF_COMPLETE) {
        elffile_close(old);
        return;
    }
    struct functions functions = {0};
    struct elffile *debug = debugfile_choose(source, ".symtab");
    bool full = debug && functions_gather(&functions, debug);
    full |= functions_gather(&functions, source->file);
    if (source->part == STORE_VDSO)
        functions_follow_jumps(&functions, source->file);
    /* What the store has may be few names, and yet ones that this file lacks. */
    if (old_grade == ELF_PARTIAL && !full)
        functions_gather(&functions, old);

    struct draft draft;
    for (u64 least = 0; least <= LEAST_SIZE_LAST;
         least = least ? least * LEAST_SIZE_FACTOR : LEAST_SIZE_FIRST) {
        if (!begin(parts, &source->id, source->part, guess_size(&functions), SYMBOLS_EIGHTHS,
                   &draft))
            break;
        enum elf_grade grade = full && !least ? ELF_COMPLETE : ELF_PARTIAL;
        int status = elf_write_symbols(&draft.out, elffile_layout(source->file), &source->id,
                                       &functions, grade, least);
        bool adds = old_grade == ELF_FOREIGN || grade == ELF_COMPLETE || status < 0 ||
                    count_written(&draft) > elffile_symbol_count(old);
        if (end(parts, &draft, status,
                adds && !elffile_changed(source->file) && !elffile_changed(debug)))
            break;
        parts->lost_names = true;
    }
    functions_free(&functions);
    elffile_close(old);
}

int parts_finish(struct parts *parts, struct error *err)
{
    if (parts->lost_names || parts->lost_unwind) {
        char *cause = xformat("the symbol store may take only %llu KB, so %s",
                              (unsigned long long)parts->limit >> 10,
                              !parts->lost_unwind  ? "some names were not kept"
                              : !parts->lost_names ? "some unwind data was not kept"
                                                   : "some names and unwind data were not kept");
        note_problem("budget", cause,
                     "record into a folder on a disk, or allow more memory; 'collect merge' adds "
                     "the names afterwards");
        free(cause);
    }
    *err = parts->failure;
    return parts->status;
}
