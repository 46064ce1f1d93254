/* Holds memory, prints "ready" and works. Once there is a file named grow, it takes 5 MB more each
 * second, and prints "grown" at the end. Usage: ballast MB FINAL_MB */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void *volatile kept;

static long held_mb(void)
{
    long resident = 0, shared = 0;
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!statm || fscanf(statm, "%*d %ld %ld", &resident, &shared) != 2)
        exit(1);
    fclose(statm);
    return (resident - shared) * getpagesize() >> 20;
}

static void take(void)
{
    kept = malloc(1 << 20);
    memset(kept, 1, 1 << 20);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

__attribute__((noinline)) static void work(void)
{
    for (double until = now() + 0.2; now() < until;)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    setlinebuf(stdout);
    while (held_mb() < atol(argv[1]))
        take();
    puts("ready");
    while (access("grow", F_OK) != 0)
        work();
    for (; held_mb() < atol(argv[2]); work())
        take();
    puts("grown");
    for (;;)
        work();
}
