/* Changes its code in ways that leave /proc/PID/maps looking as it did.
 * Usage: changeling reload LIBRARY...   writes each over ./plugin.so, and works in it for 1.6 s
 *        changeling vfork               a child works in its parent's memory, then in a new program
 * Built with -DNAME=... and -shared, it is such a library. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef NAME
#define NAME work
#endif

__attribute__((noipa)) static void NAME(clock_t milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (volatile long i = 0; i < 200000; i++)
            continue;
}

__attribute__((noipa)) int run(void)
{
    NAME(1600);
    return 0;
}

static int reload(const char *path)
{
    FILE *from = fopen(path, "r"), *to = fopen("plugin.so", "w");
    for (int byte; (byte = getc(from)) != EOF;)
        putc(byte, to);
    fclose(from);
    fclose(to);
    void *library = dlopen("./plugin.so", RTLD_NOW);
    return !library || ((int (*)(void))dlsym(library, "run"))() || dlclose(library);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return run() ? 1 : 0;
    if (strcmp(argv[1], "vfork") == 0) {
        if (vfork() == 0) {
            NAME(800);
            execl(argv[0], argv[0], NULL);
            _exit(1);
        }
        return wait(NULL) < 0;
    }
    for (int i = 2; i < argc; i++)
        if (reload(argv[i]))
            return 1;
    return 0;
}
