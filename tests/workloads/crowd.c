/* Starts COUNT threads that sleep, and then lets each work once in `busy` when a line comes on
 * stdin. Prints "ready", and then "done". Usage: crowd COUNT */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pthread_barrier_t gate;

__attribute__((noipa)) void busy(void)
{
    struct timespec used = {0};
    while (used.tv_nsec < 2500000) {
        for (volatile int i = 0; i < 20000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
}

static void *member(void *unused)
{
    pthread_barrier_wait(&gate);
    busy();
    pthread_barrier_wait(&gate);
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    int count = argc > 1 ? atoi(argv[1]) : 100;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_barrier_init(&gate, NULL, count + 1);
    for (int i = 0; i < count; i++)
        if (pthread_create(&(pthread_t){0}, &small, member, NULL) != 0)
            return 1;
    setbuf(stdout, NULL);
    puts("ready");
    getchar();
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    puts("done");
    pause();
}
