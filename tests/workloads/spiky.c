/* Idles lightly in quiet(). At each SIGUSR1 it spends two seconds in spike(), and prints the CPU
 * time that took in milliseconds. At each SIGUSR2 it takes 64 MB. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t asked;
static void *volatile kept;

static void ask(int signal_number)
{
    asked = signal_number;
}

static long ms_of(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

__attribute__((noinline)) static void quiet(void)
{
    for (volatile int i = 0; i < 300000; i++)
        ;
}

__attribute__((noinline)) static void spike(void)
{
    for (long until = ms_of(CLOCK_MONOTONIC) + 2000; ms_of(CLOCK_MONOTONIC) < until;)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

int main(void)
{
    signal(SIGUSR1, ask);
    signal(SIGUSR2, ask);
    setlinebuf(stdout);
    puts("ready");
    for (;; usleep(50000)) {
        int what = asked;
        asked = 0;
        long before = ms_of(CLOCK_THREAD_CPUTIME_ID);
        if (what == SIGUSR1) {
            spike();
            printf("spiked %ld\n", ms_of(CLOCK_THREAD_CPUTIME_ID) - before);
        } else if (what == SIGUSR2) {
            memset(kept = malloc(64 << 20), 1, 64 << 20);
        }
        quiet();
    }
}
