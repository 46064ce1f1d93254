#include "sampler/peek.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "procfs/procfs.h"
#include "target/options.h"
#include "unwind/regs.h"

struct peeker {
    u64 regs[64];
    u8 stack[RECORDER_SNAPSHOT_MAX];
    struct buf text;
};

struct peeker *peeker_new(void)
{
    return xcalloc(1, sizeof(struct peeker));
}

void peeker_free(struct peeker *peeker)
{
    if (peeker)
        buf_free(&peeker->text);
    free(peeker);
}

int peek_thread(struct peeker *peeker, pid_t pid, pid_t tid, struct sample *sample)
{
    int status = proc_read(tid, "syscall", &peeker->text);
    if (status < 0)
        return status;
    u64 last[2] = {0};
    for (char *at = strchr(buf_cstr(&peeker->text), ' '); at && *at == ' ' && at[1] == '0';) {
        last[0] = last[1];
        last[1] = strtoull(at, &at, 16);
    }
    if (!last[1])
        return -EAGAIN;
    int memory = proc_open(tid, "mem", O_RDONLY);
    if (memory < 0)
        return memory;
    ssize_t size = pread(memory, peeker->stack, sizeof peeker->stack, (off_t)last[0]);
    close(memory);
    peeker->regs[UNWIND_REG_SP] = last[0];
    peeker->regs[UNWIND_REG_PC] = last[1];
    *sample = (struct sample){
        .misc = PERF_RECORD_MISC_USER,
        .who = {.pid = pid, .tid = tid},
        .ip = last[1],
        .regs_abi = PERF_SAMPLE_REGS_ABI_64,
        .regs = peeker->regs,
        .stack = {peeker->stack, (size_t)MAX(size, 0)},
    };
    return 0;
}
