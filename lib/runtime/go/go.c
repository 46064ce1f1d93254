/* Go: compiled ahead of time, with frame pointers and tables of its own. */
#include "runtime/binary.h"
#include "runtime/go/frames.h"
#include "runtime/go/pclntab.h"
#include "runtime/go/walk.h"
#include "runtime/runtime.h"

enum {
    NAMES_SIZE_MAX = 256 << 20
};

/* Go's linker puts a note of type 4, named "Go", in the first page. */
static bool is_binary(const struct binary *binary)
{
    static const char note[] = "\4\0\0\0Go\0";
    return memmem(binary->head, binary->head_size, note, sizeof note);
}

static void add_symbols(struct elffile *file, struct symtab *symbols)
{
    struct pclntab table;
    struct pclntab_function function;
    if (!pclntab_open(&table, file))
        return;
    for (u64 i = 0; i < table.count && symbols->names.size < NAMES_SIZE_MAX; i++)
        if (pclntab_function(&table, i, &function))
            symtab_add(symbols, function.start, function.size, function.name,
                       strlen(function.name));
    pclntab_close(&table);
}

static const struct lock_rule locks[] = {
    {"runtime.futex*", LOCK_UNKNOWN,
     "a goroutine that waits for a lock blocks no thread, so Go's own locks are not seen",
     "use Go's mutex profile: runtime.SetMutexProfileFraction and /debug/pprof/mutex"},
    {0},
};

const struct runtime runtime_go = {
    .name = "go",
    .language = "Go",
    .is_binary = is_binary,
    .walk = &go_walk_hook,
    .elf = &(const struct elf_reader){add_symbols, GO_FRAMES_SECTION, go_frames_write},
    .locks = locks,
    .roots = (const char *const[]){"runtime.goexit", "runtime.goexit.abi0", "runtime.main",
                                   "runtime.mcall*", "runtime.mstart*", "runtime.rt0_go*", NULL},
    .stacks_fix = "record with --recorder builtin, which follows Go from one stack to another, and "
                  "build the C that it calls with CGO_CFLAGS='-O2 -fno-omit-frame-pointer'",
};
