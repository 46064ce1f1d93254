/* Loads each library in turn, works in its function `run`, and unloads it, so that they come to
 * share an address. Built with -DNAME=... and -shared, it is such a library.
 * Usage: plugins ROUNDS LIBRARY... */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef NAME

__attribute__((noipa)) static void NAME(void)
{
    for (volatile long i = 0; i < TURNS; i++)
        continue;
}

int run(void)
{
    NAME();
    return 0;
}

#else

int main(int argc, char **argv)
{
    for (int round = argc > 1 ? atoi(argv[1]) : 0; round > 0; round--) {
        for (int i = 2; i < argc; i++) {
            void *library = dlopen(argv[i], RTLD_NOW);
            if (!library)
                return 1;
            int (*run)(void) = (int (*)(void))dlsym(library, "run");
            printf("%p\n", (void *)run);
            run();
            dlclose(library);
        }
    }
    return 0;
}

#endif
