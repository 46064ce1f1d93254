#include "symbols/unwind/whole.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "symbols/unwind/binaries.h"

struct whole_judge {
    char *store;
    struct binaries binaries;
};

/* Shell patterns. A task in do_exit has no user stack left to reach. */
static const char *const kernel_roots[] = {
    "kthread",           "ret_from_fork*",
    "start_kernel",      "start_secondary",
    "cpu_startup_entry", "secondary_startup_64*",
    "common_startup_64", "secondary_start_kernel",
    "do_exit",           NULL,
};

static const char *const user_roots[] = {
    "main",
    "_start",
    "__libc_start_main*",
    "__libc_start_call_main",
    "libc_start_main_stage2",
    "_dl_start_user",
    "start_thread",
    "thread_start",
    "__start_context",
    NULL,
};

static bool matches_any(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (**patterns == *name && fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

static bool just_before(u64 address, u64 next, u64 reach)
{
    return address < next && next - address <= reach;
}

/* In glibc and musl, the local functions that call main and a thread's routine have no name once
 * stripped, but each stands right before the exported function of its source file. */
static bool is_root_by_place(struct whole_judge *judge, const struct image *image, u64 offset)
{
    struct binary *binary = image ? binaries_find(&judge->binaries, image) : NULL;
    u64 address;
    if (!binary || !cfi_address_of(binary->table, offset, &address))
        return false;
    if (!binary->searched) {
        binary->start_main = cfi_function(binary->table, "__libc_start_main");
        binary->pthread_create = cfi_function(binary->table, "pthread_create");
        binary->searched = true;
    }
    return just_before(address, binary->start_main, 160) ||
           just_before(address, binary->pthread_create, 768) ||
           cfi_row_at(binary->table, address)->kind == CFI_OUTERMOST;
}

/* musl's name for its thread routine is too common to go by. */
bool whole_needs_place(const char *name)
{
    return !name || strcmp(name, "start") == 0;
}

bool whole_is_root(struct whole_judge *judge, bool kernel, const char *name,
                   const struct image *image, u64 offset)
{
    if (kernel)
        return name && matches_any(name, kernel_roots);
    if (whole_needs_place(name))
        return is_root_by_place(judge, image, offset);
    return matches_any(name, user_roots);
}

struct whole_judge *whole_judge_new(const char *store)
{
    struct whole_judge *judge = xcalloc(1, sizeof *judge);
    judge->store = xstrdup(store);
    judge->binaries = (struct binaries){.store = judge->store, .part = STORE_ELF};
    return judge;
}

void whole_judge_free(struct whole_judge *judge)
{
    binaries_free(&judge->binaries);
    free(judge->store);
    free(judge);
}
