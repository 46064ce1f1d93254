/* Executes two programs in turn, each a build of this file with another NAME for its one function.
 * usage: reexec COUNT NEXT AFTER_THAT */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

/* The call is made from here, so that this is the leaf of every sample that is taken during it. */
__attribute__((noipa)) void NAME(char **words)
{
#if defined(__x86_64__)
    long result = SYS_execve;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(words[0]), "S"(words), "d"(0)
                     : "rcx", "r11", "memory");
#else
    register long number __asm__("x8") = SYS_execve;
    register char *path __asm__("x0") = words[0];
    register char **list __asm__("x1") = words;
    register long environment __asm__("x2") = 0;
    __asm__ volatile("svc 0" : "+r"(path) : "r"(number), "r"(list), "r"(environment) : "memory");
#endif
}

int main(int argc, char **argv)
{
    char left[16];
    if (argc != 4 || atoi(argv[1]) == 0)
        return argc != 4;
    snprintf(left, sizeof left, "%d", atoi(argv[1]) - 1);
    NAME((char *[]){argv[2], left, argv[3], argv[2], NULL});
    return 1;
}
