/* Known answer: the main thread works 30% of the time in work(), and sleeps 70% in rest(), in
 * cycles of MILLISECONDS. Each of SLEEPERS more threads stays in hibernate() throughout.
 * Usage: waiter SECONDS [MILLISECONDS [SLEEPERS]] */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

__attribute__((noipa)) void work(double until)
{
    while (now() < until)
        for (int i = 0; i < 5000; i++)
            sink++;
}

__attribute__((noipa)) void rest(double seconds)
{
    struct timespec t = {(time_t)seconds, (long)(seconds * 1e9) % 1000000000};
    nanosleep(&t, NULL);
    sink++;
}

__attribute__((noipa)) void *hibernate(void *unused)
{
    pause();
    sink++;
    return unused;
}

int main(int argc, char **argv)
{
    double end = now() + (argc > 1 ? atof(argv[1]) : 5);
    double cycle = (argc > 2 ? atof(argv[2]) : 100) / 1000;
    for (int i = argc > 3 ? atoi(argv[3]) : 0; i > 0; i--)
        pthread_create(&(pthread_t){0}, NULL, hibernate, NULL);
    while (now() < end) {
        work(now() + 0.3 * cycle);
        rest(0.7 * cycle);
    }
    return 0;
}
