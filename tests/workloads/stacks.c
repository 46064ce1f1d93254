/* Burns CPU under stacks that are hard to walk, one thread for each MODE.
 * Usage: stacks SECONDS MODE...   Each has that much processor time. The first runs under main. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define FRAME __attribute__((noipa))

static volatile unsigned long sink;
static double end;

/* Each caller does something after its call, so that none is a tail call. */
FRAME static void spin(long turns)
{
    volatile unsigned long x = 1;
    for (long i = 0; i < turns; i++)
        x = x * 31 + i;
    sink = x;
}

FRAME static int compare(const void *a, const void *b)
{
    spin(30);
    return *(const int *)a - *(const int *)b;
}

FRAME static void in_qsort(void)
{
    int numbers[200];
    for (int i = 0; i < 200; i++)
        numbers[i] = i * 7919 % 211;
    qsort(numbers, 200, sizeof *numbers, compare);
    sink += numbers[0];
}

FRAME static void handler(int number)
{
    spin(300000);
    sink += number;
}

FRAME static void in_signal(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    sink++;
}

FRAME static void in_vdso(void)
{
    struct timespec now;
    for (int i = 0; i < 10000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

/* libc's work is so short that many samples land in the stub. */
FRAME static void in_plt(void)
{
    static volatile int letter = 'a';
    extern int toascii(int);
    for (int i = 0; i < 100000; i++)
        sink += (toascii)(letter);
}

FRAME static void realigned(size_t size)
{
    _Alignas(64) volatile char aligned[64];
    volatile char *more = alloca(size);
    aligned[0] = more[0] = 1;
    spin(100000);
    sink += aligned[0] + more[0];
}

FRAME static void in_alloca(void)
{
    realigned(16 + sink % 500);
    sink++;
}

FRAME static void descend(int depth)
{
    volatile char padding[1000];
    padding[0] = 1;
    if (depth > 1)
        descend(depth - 1);
    else
        spin(3000000);
    sink += padding[0];
}

FRAME static void in_deep(void)
{
    descend(100);
    sink++;
}

/* Runs with nonsense in its own frame record, which it restores before it returns. */
FRAME static void scribble(void)
{
    volatile unsigned long *record = __builtin_frame_address(0);
    unsigned long saved[] = {record[0], record[1]};
    record[0] = record[1] = 0x123456789a0;
    spin(3000000);
    record[0] = saved[0];
    record[1] = saved[1];
}

FRAME static void in_garbage(void)
{
    scribble();
    sink++;
}

FRAME static void fiber(void)
{
    spin(1000000);
    sink++;
}

FRAME static void in_fiber(void)
{
    static char stack[65536];
    ucontext_t back, context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    context.uc_link = &back;
    makecontext(&context, fiber, 0);
    swapcontext(&back, &context);
}

static const struct mode {
    const char *name;
    void (*work)(void);
} modes[] = {
    {"qsort", in_qsort},   {"signal", in_signal}, {"vdso", in_vdso},       {"plt", in_plt},
    {"alloca", in_alloca}, {"deep", in_deep},     {"garbage", in_garbage}, {"fiber", in_fiber},
};

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

FRAME static void *repeat(void *name)
{
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(name, modes[i].name) != 0)
            continue;
        while (now() < end)
            modes[i].work();
        return NULL;
    }
    fprintf(stderr, "stacks: no mode '%s'\n", (char *)name);
    exit(2);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    end = atof(argv[1]);
    pthread_t thread;
    for (int i = 3; i < argc; i++)
        pthread_create(&thread, NULL, repeat, argv[i]);
    return repeat(argv[2]) != NULL;
}
