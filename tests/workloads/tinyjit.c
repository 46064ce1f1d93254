/* The least JIT: it copies a loop to a fixed address, lists it in its perf map, and runs it.
 * Usage: tinyjit NAME [fork]
 * With NAME "-" it writes no map. With "fork" a child runs the loop, and the parent waits. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define ADDRESS 0x10000000

#ifdef __aarch64__
static const unsigned char loop[] = {0x00, 0x00, 0x00, 0x14};
#else
static const unsigned char loop[] = {0xeb, 0xfe};
#endif

int main(int argc, char **argv)
{
    char *code = mmap((void *)ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (argc < 2 || code == MAP_FAILED)
        return 2;
    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache(code, code + sizeof loop);
    if (strcmp(argv[1], "-") != 0) {
        char path[32];
        snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(path, "a");
        if (!map)
            return 1;
        fprintf(map, "%x 10 %s\n", ADDRESS, argv[1]);
        fclose(map);
    }
    if (argc > 2 && fork())
        return wait(NULL) < 0;
    ((void (*)(void))code)();
    return 0;
}
