/* Known answer for counters: once a line comes on stdin, a thread that already runs, a new thread
 * and a child each take COUNT page faults. Usage: faults COUNT */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t count;

static void *take_faults(void *unused)
{
    size_t page = getpagesize();
    char *memory =
        mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, count * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        memory[i * page] = 1;
    munmap(memory, count * page);
    return unused;
}

static void *wait_and_take_faults(void *unused)
{
    getchar();
    return take_faults(unused);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    count = argc > 1 ? strtoul(argv[1], NULL, 10) : 1000;
    pthread_create(&thread, NULL, wait_and_take_faults, NULL);
    puts("ready");
    fflush(stdout);
    pthread_join(thread, NULL);
    pthread_create(&thread, NULL, take_faults, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0)
        take_faults(NULL);
    wait(NULL);
    return 0;
}
