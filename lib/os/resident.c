#include "os/resident.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "os/procfs.h"

struct resident resident_of(pid_t pid)
{
    struct buf text = {0};
    u64 all = 0, shared = 0, data = 0, page = (u64)getpagesize();
    if (proc_read(pid, "statm", &text) < 0 ||
        sscanf(buf_cstr(&text), "%*s %" SCNu64 " %" SCNu64 " %*s %*s %" SCNu64, &all, &shared,
               &data) != 3)
        all = 0;
    buf_free(&text);
    return (struct resident){all * page, saturating_less(all, shared) * page, data * page};
}
