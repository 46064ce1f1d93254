/* Runs main -> mid -> leaf from anonymous memory that has taken the place of their pages.
 * usage: moved SECONDS [other]
 * With `other`, that memory gets code which the file does not have. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define PAGE 4096UL
#define MOVED __attribute__((section("moved_text"), noipa))

extern char __start_moved_text[], __stop_moved_text[];
static volatile unsigned long sink;

MOVED __attribute__((aligned(PAGE))) void leaf(void)
{
    for (int i = 0; i < 1000000; i++)
        sink += i;
}

MOVED void mid(void)
{
    leaf();
    sink++;
}

/* So that nothing else shares their last page. */
MOVED __attribute__((aligned(PAGE))) void end_of_moved(void)
{
}

int main(int argc, char **argv)
{
    char *start = __start_moved_text;
    size_t size = (size_t)(__stop_moved_text - start) / PAGE * PAGE;
    char *copy = memcpy(malloc(size), start, size);
    if (argc > 2)
        memset(copy + size - PAGE / 2, 0x5a, PAGE / 2);
    if (mmap(start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
        start)
        return 1;
    memcpy(start, copy, size);
    if (mprotect(start, size, PROT_READ | PROT_EXEC) < 0)
        return 1;
    __builtin___clear_cache(start, start + size);
    while (clock() < atof(argv[1]) * CLOCKS_PER_SEC)
        for (int i = 0; i < 100; i++)
            mid();
    return 0;
}
