/* Runs each PROGRAM in turn for 0.2 s, all with one pid. Usage: samepid PID PROGRAM... */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        pid_t pid = atoi(argv[1]);
        struct clone_args how = {
            .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
        long child = syscall(SYS_clone3, &how, sizeof how);
        if (child == 0)
            execl(argv[i], argv[i], "0.2", NULL);
        if (child <= 0) {
            perror(argv[i]);
            return 1;
        }
        waitpid(pid, NULL, 0);
    }
    return 0;
}
