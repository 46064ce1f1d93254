/* Works, and between times runs one child to its end. It prints each fork that fails. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    setlinebuf(stdout);
    for (;;) {
        for (volatile int i = 0; i < 3000000; i++)
            ;
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        if (child < 0)
            puts("a fork failed");
        else
            waitpid(child, NULL, 0);
    }
}
