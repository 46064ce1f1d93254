#include "runtime/names/files.h"

#include <xxhash.h>

#include "os/kernel.h"

u64 names_made_up_start(const char *name, size_t size, bool with_lines)
{
    u64 start = (u64)(with_lines ? MADE_UP_WITH_LINES : MADE_UP_PLAIN) << 60;
    start |= XXH3_64bits(name, size) >> 4;
    return start - start % made_up_size(start);
}

char *names_folder(const char *store)
{
    return xformat("%s/names", store);
}

u32 names_process_mark(const struct proc_stat *stat)
{
    struct buf boot = {0};
    kernel_boot_id(&boot);
    u32 mark = (u32)XXH3_64bits_withSeed(boot.data, boot.size, stat->start_ticks);
    buf_free(&boot);
    return MAX(mark, 1);
}

char *names_code_path(const char *store, pid_t pid, u32 mark)
{
    return xformat("%s/names/code-%d-%08x", store, pid, mark);
}
