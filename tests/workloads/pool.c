/* A large pool whose threads each do a job of 150 microseconds twice a second, beside one thread
 * that works in long stretches. At each line on stdin it prints the microseconds of CPU time that
 * each kind of work has had. Usage: pool THREADS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long members;
static _Atomic long brief_us, steady_us;

static long used_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) long work_for(long us)
{
    long began = used_us(), spent;
    while ((spent = used_us() - began) < us)
        for (volatile int i = 0; i < 10000; i++)
            continue;
    return spent;
}

__attribute__((noipa)) void brief_job(void)
{
    brief_us += work_for(150);
}

__attribute__((noipa)) void steady_job(void)
{
    steady_us += work_for(10000);
}

static void *member(void *index)
{
    for (usleep((long)index * 500000 / members);; usleep(500000))
        brief_job();
    return NULL;
}

static void *steady(void *unused)
{
    for (;; usleep(90000))
        steady_job();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    members = argc > 1 ? atol(argv[1]) : 500;
    for (long i = 0; i <= members; i++)
        if (pthread_create(&(pthread_t){0}, &small, i ? member : steady, (void *)i) != 0)
            return 1;
    setbuf(stdout, NULL);
    while (getchar() == '\n')
        printf("%ld %ld\n", brief_us, steady_us);
}
