/* Runs a command under a seccomp filter of a kind that container engines do not ship.
 * Usage: forbid fatal COMMAND...   perf_event_open kills, as under systemd's SystemCallFilter
 *        forbid both COMMAND...    perf_event_open and ptrace fail with EPERM
 *        forbid stops COMMAND...   so do perf_event_open and PTRACE_INTERRUPT alone */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    int fatal = strcmp(argv[1], "fatal") == 0;
    unsigned refuse = SECCOMP_RET_ERRNO | EPERM;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET, fatal ? SECCOMP_RET_KILL_PROCESS : refuse),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, PTRACE_INTERRUPT, 0, strcmp(argv[1], "stops") == 0),
        BPF_STMT(BPF_RET, fatal ? SECCOMP_RET_ALLOW : refuse),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execvp(argv[2], argv + 2);
    perror("forbid");
    return 1;
}
