/* Works in threads that each last a moment, as a server with a thread for each request does.
 * It runs until it is killed. With `orphan`, the main thread ends at once.
 * Usage: relay MICROSECONDS [orphan] */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum {
    LANES = 4
};

static long microseconds;

__attribute__((noipa)) void *serve(void *unused)
{
    for (struct timespec used = {0}; used.tv_sec * 1000000 + used.tv_nsec / 1000 < microseconds;) {
        for (volatile int i = 0; i < 20000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    return unused;
}

int main(int argc, char **argv)
{
    microseconds = argc > 1 ? atol(argv[1]) : 300;
    pthread_t lanes[LANES];
    for (unsigned turn = 0;; turn++) {
        if (turn >= LANES)
            pthread_join(lanes[turn % LANES], NULL);
        if (pthread_create(&lanes[turn % LANES], NULL, serve, NULL) != 0)
            return 1;
        if (argc > 2)
            pthread_exit(NULL);
    }
}
