/* Burns CPU under calls that a chain of frame pointers gets wrong, or that only look wrong.
 * Usage: callers frameless|tail|endless|jit   The last two are for x86-64. */
#include <string.h>
#include <sys/mman.h>

#define FRAME __attribute__((noipa))

static volatile unsigned long sink;

/* The call gives it a frame record, which a compiler leaves out of a leaf. */
FRAME static void touch(void)
{
    sink++;
}

FRAME static void spin(void)
{
    touch();
    for (long i = 0; i < 3000000; i++)
        sink += i;
    touch();
    sink++;
}

__attribute__((noipa, optimize("omit-frame-pointer"))) static void frameless(void)
{
    spin();
    sink++;
}

FRAME static void calls_frameless(void)
{
    frameless();
    sink++;
}

FRAME static void jumps(void)
{
    touch();
    spin();
}

FRAME static void calls_pointer(void)
{
    void (*volatile function)(void) = jumps;
    function();
    jumps();
    sink++;
}

#ifdef __x86_64__
/* It has no unwind table, no frame and no return, so only the call can show that it was skipped. */
void endless(void);
__asm__(
    ".text; .type endless, @function; endless: dec %rax; jmp endless; .size endless, .-endless");

FRAME static void calls_endless(void)
{
    endless();
    sink++;
}

FRAME static void calls_jit(void)
{
    /* mov $1<<24, %eax; 1: dec %eax; jnz 1b; ret */
    static const char code[] = "\xb8\0\0\0\1\xff\xc8\x75\xfc\xc3";
    void *page =
        mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    for (int i = 0; i < 100000; i++)
        ((void (*)(void))page)();
}
#endif

int main(int argc, char **argv)
{
#ifdef __x86_64__
    if (argc > 1 && strcmp(argv[1], "endless") == 0)
        calls_endless();
    if (argc > 1 && strcmp(argv[1], "jit") == 0)
        calls_jit();
#endif
    for (int i = 0; i < 100000 && argc > 1; i++) {
        if (strcmp(argv[1], "tail") == 0)
            calls_pointer();
        else
            calls_frameless();
    }
}
