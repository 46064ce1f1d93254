#include "record/ptrace/machine.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "base/text.h"
#include "os/procfs.h"

#if defined(__x86_64__)

enum {
    USER32_CS = 0x23,
    CALL32_CLOSE = 6,
    /* The kernel's own results, which it turns into a restart or EINTR after the stop. */
    RESTART_FIRST = 512,
    RESTART_UNLESS_HANDLED = 514,
    RESTART_LAST = 516,
};

bool machine_read(pid_t tid, struct machine_state *state)
{
    struct user_regs_struct r;
    /* PTRACE_GETREGSET would give a 32-bit thread's in another layout. */
    if (ptrace(PTRACE_GETREGS, tid, NULL, &r) < 0)
        return false;
    *state = (struct machine_state){
        .regs = {r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.eflags,
                 r.cs,  r.ss,  r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15},
        .tls = r.fs_base,
        .is_32_bit = r.cs == USER32_CS,
        .call = MAX((int)r.orig_rax, -1),
    };
    u64 error = state->call < 0 ? 0 : -r.rax;
    state->sees_eintr = error == EINTR;
    state->cut_short = error == EINTR || (error >= RESTART_FIRST && error <= RESTART_LAST);
    return true;
}

void machine_restart_call(pid_t tid, const struct machine_state *state, int signal)
{
    (void)signal; /* the kernel sees for itself whether a handler runs */
    /* The descriptor is gone whatever close returns, and its number may be in use again. */
    if (state->call != (state->is_32_bit ? CALL32_CLOSE : SYS_close))
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax),
               -(long)RESTART_UNLESS_HANDLED);
}

#elif defined(__aarch64__)

/* arm64 settles a call's result before the stop, and then forgets that there was a call. */

enum {
    SVC_SIZE = 4,
    CALL_REGISTER = 8,
    SIGNAL_FRAME_REACH = 16384,
    /* Newer than some C libraries. */
    CALL_IO_URING_ENTER = 426,
    CALL_EPOLL_PWAIT2 = 441,
};

#define SVC_INSTRUCTION 0xd4000001U

static bool transfer(int request, pid_t tid, long set, void *data, size_t size)
{
    struct iovec vector = {data, size};
    return ptrace(request, tid, set, &vector) == 0;
}

static u64 peek(pid_t tid, u64 address)
{
    return (u64)ptrace(PTRACE_PEEKDATA, tid, address, NULL);
}

bool machine_read(pid_t tid, struct machine_state *state)
{
    struct user_regs_struct r;
    struct iovec vector = {&r, sizeof r};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &vector) < 0)
        return false;
    *state = (struct machine_state){.call = -1, .is_32_bit = vector.iov_len < sizeof r};
    if (state->is_32_bit) {
        u32 words[16];
        memcpy(words, &r, sizeof words);
        state->regs[UNWIND_REG_SP] = words[13];
        state->regs[UNWIND_REG_PC] = words[15];
        return true;
    }
    memcpy(state->regs, &r, sizeof state->regs);
    transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &state->tls, sizeof state->tls);
    u64 code = peek(tid, r.pc - SVC_SIZE);
    bool after_call = (u32)code == SVC_INSTRUCTION;
    bool rewound = code >> 32 == SVC_INSTRUCTION;
    if (after_call || rewound)
        state->call = (long)r.regs[CALL_REGISTER];
    state->sees_eintr = after_call && r.regs[0] == (u64)-EINTR;
    state->cut_short = rewound || state->sees_eintr;
    return true;
}

static u64 status_mask(const char *status, const char *field)
{
    const char *at = strstr(status, field);
    return at ? strtoull(at + strlen(field), NULL, 16) : 0;
}

static bool handler_is_due(pid_t tid, int signal)
{
    struct buf text = {0};
    proc_read(tid, "status", &text);
    const char *status = buf_cstr(&text);
    u64 pending = status_mask(status, "\nSigPnd:") | status_mask(status, "\nShdPnd:");
    if (signal)
        pending |= PROC_SIGNAL_BIT(signal);
    bool due = pending & status_mask(status, "\nSigCgt:") & ~status_mask(status, "\nSigBlk:");
    buf_free(&text);
    return due;
}

/* A thread that returns from a handler to a call that failed looks just like one whose call we
 * interrupted. The signal frame below its stack pointer gives it away. */
static bool returns_from_handler(pid_t tid, const struct machine_state *state)
{
    u64 sp = state->regs[UNWIND_REG_SP];
    for (u64 at = sp - 8; sp - at < SIGNAL_FRAME_REACH; at -= 16)
        if (peek(tid, at + 8) == state->regs[UNWIND_REG_PC] && peek(tid, at) == sp)
            return true;
    return false;
}

/* The result has overwritten the first argument. The kernel still has a copy, which it shows while
 * the thread has a call number. */
static bool first_argument(pid_t tid, int call, u64 *argument)
{
    int none = -1;
    struct buf text = {0};
    char *rest = NULL;
    if (!transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &call, sizeof call))
        return false;
    proc_read(tid, "syscall", &text);
    transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &none, sizeof none);
    bool shown = strtol(buf_cstr(&text), &rest, 10) == call && *rest == ' ';
    *argument = strtoull(rest, NULL, 16);
    buf_free(&text);
    return shown && *argument != (u64)-EINTR;
}

static bool descriptor_is(pid_t tid, u64 fd, const char *kind)
{
    char name[32];
    snprintf(name, sizeof name, "fd/%llu", (unsigned long long)fd);
    char *link = proc_link(tid, name);
    bool is = link && starts_with(link, kind);
    free(link);
    return is;
}

/* The calls that the kernel does not restart. A handler on another stack leaves no frame for
 * returns_from_handler, so the argument must fit its call too. */
static bool can_restart(pid_t tid, long call, u64 argument)
{
    switch (call) {
    case SYS_epoll_pwait:
    case CALL_EPOLL_PWAIT2:
        return descriptor_is(tid, argument, "anon_inode:[eventpoll]");
    case CALL_IO_URING_ENTER:
        return descriptor_is(tid, argument, "anon_inode:[io_uring]");
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_io_getevents:
        return true;
    default:
        return call != SYS_close && descriptor_is(tid, argument, "socket:");
    }
}

void machine_restart_call(pid_t tid, const struct machine_state *state, int signal)
{
    struct user_regs_struct r;
    u64 argument;
    if (handler_is_due(tid, signal) || returns_from_handler(tid, state) ||
        !first_argument(tid, (int)state->call, &argument) ||
        !can_restart(tid, state->call, argument) ||
        !transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &r, sizeof r))
        return;
    r.regs[0] = argument;
    r.pc -= SVC_SIZE;
    transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &r, sizeof r);
}

#else
#error "ptracerec knows x86-64 and arm64"
#endif
