/* keeper MODE ROUNDS: on SIGUSR1 it allocates in a known pattern, prints "done" and stays. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

enum {
    KB = 1024,
    MB = KB * KB
};

static void *volatile sink;
static int rounds;

static inline __attribute__((always_inline)) void *filled(size_t size)
{
    sink = malloc(size);
    return sink = memset(sink, 1, size);
}

/* A round keeps 30 KiB and 10 KiB, and frees ten times their sum. */
APART void keep_a(void)
{
    filled(10 * KB), filled(20 * KB);
}
APART void keep_b(void)
{
    sink = memset(sink = calloc(10, KB), 1, 10 * KB);
}
APART void churn(void)
{
    for (int i = 0; i < 8; i++)
        free(filled(50 * KB));
}

APART void grow_by_realloc(void)
{
    void *block = NULL;
    for (size_t size = MB; size <= 4 * MB; size += MB)
        sink = block = realloc(block, size);
    sink = realloc(block, (size_t)1 << 60);
}

APART void shrink_to_nothing(void)
{
    free(sink = realloc(filled(MB), 2 * MB));
}
APART void *hand_over(void)
{
    return filled(8 * MB), sink;
}
APART void *free_there(void *block)
{
    return free(block), NULL;
}
APART void *keep_in_thread(void *unused)
{
    return filled(5 * MB), unused;
}
APART void *keep_in_parent(void)
{
    return filled(2 * MB), sink;
}
APART void keep_in_child(void)
{
    filled(3 * MB);
}
APART void keep_aligned(void)
{
    void *block;
    sink = posix_memalign(&block, 64, 6 * MB) ? NULL : block;
}

APART void keep_half_a_mapping(void)
{
    char *pages = mmap(NULL, 14 * MB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + 4 * MB, 7 * MB);
}

static void corners(void)
{
    pthread_t thread;
    grow_by_realloc();
    shrink_to_nothing();
    pthread_create(&thread, NULL, free_there, hand_over());
    pthread_join(thread, NULL);
    pthread_create(&thread, NULL, keep_in_thread, NULL);
    pthread_join(thread, NULL);
    keep_aligned();
    keep_half_a_mapping();
    void *inherited = keep_in_parent();
    if (fork() == 0) {
        sleep(1); /* its probes come a moment after the fork */
        free(inherited);
        keep_in_child();
        return;
    }
    for (;;)
        pause();
}

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* Prints the share of its CPU time, in percent, that went in batches which probes had slowed. */
APART void spin(void)
{
    double begin = cpu_seconds(), last = begin, fastest = 1, slowed = 0;
    while (last - begin < rounds / 1000.0) {
        for (int i = 0; i < 1000; i++)
            free(sink = malloc(64));
        double now = cpu_seconds(), took = now - last;
        fastest = took < fastest ? took : fastest;
        slowed += took > 300e-6 ? took - fastest : 0;
        last = now;
    }
    printf("slowed %.2f\n", 100 * slowed / (last - begin));
}

int main(int argc, char **argv)
{
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    setvbuf(stdout, NULL, _IONBF, 0);
    rounds = argc > 2 ? atoi(argv[2]) : 0;
    puts("ready");
    sigwaitinfo(&go, NULL);
    if (strcmp(argv[1], "corners") == 0)
        corners();
    else if (strcmp(argv[1], "spin") == 0)
        spin();
    for (int i = 0; strcmp(argv[1], "split") == 0 && i < rounds; i++) {
        keep_a(), keep_b(), churn();
        if (i % 10 == 0)
            usleep(15000);
    }
    puts("done");
    for (;;)
        pause();
}
