/* What differs between processors, for a thread that is in a ptrace stop. */
#pragma once

#include <sys/types.h>

#include "base/base.h"
#include "symbols/unwind/regs.h"

struct machine_state {
    u64 regs[UNWIND_REG_COUNT]; /* as in a sample */
    u64 tls;                    /* the thread pointer: FS base, or TPIDR_EL0 */
    bool is_32_bit;
    long call;       /* the system call that it is leaving, or -1 */
    bool cut_short;  /* the stop woke that call, which was about to sleep */
    bool sees_eintr; /* and the kernel will not restart it */
};

bool machine_read(pid_t tid, struct machine_state *state);

/* For a thread that `sees_eintr`: has it make its call again, unless a signal of its own is due
 * and so the error is true. `signal` is the one that it is about to take, or 0. */
void machine_restart_call(pid_t tid, const struct machine_state *state, int signal);
