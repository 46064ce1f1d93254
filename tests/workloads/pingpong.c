/* Two threads wake each other through pipes as fast as they can, in ping() and in pong(), which
 * makes two context switches a round. Prints the rounds a second. Usage: pingpong SECONDS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int there[2], back[2];

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

__attribute__((noipa)) void *pong(void *unused)
{
    char byte;
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
        continue;
    return unused;
}

__attribute__((noipa)) int ping(void)
{
    char byte = 0;
    return write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;
}

int main(int argc, char **argv)
{
    if (pipe(there) < 0 || pipe(back) < 0 || pthread_create(&(pthread_t){0}, NULL, pong, NULL))
        return 1;
    double seconds = argc > 1 ? atof(argv[1]) : 5, start = now();
    long rounds = 0;
    while ((rounds % 256 || now() - start < seconds) && ping())
        rounds++;
    printf("%.0f\n", rounds / (now() - start));
    return 0;
}
