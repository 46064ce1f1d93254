/* convoy [rwlock]: one thread holds a lock nearly all the time, three want it for a moment, and
 * four wait for work. SIGUSR1 starts two seconds of that. It then prints the microseconds spent
 * waiting for the lock, and stays. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#ifndef THREADS
#define THREADS 4 /* that use the lock */
#endif

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static sem_t jobs;
static int use_rwlock;
static _Atomic long waited, deadline;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void use_lock(int hold_us)
{
    long begin = now();
    if (!use_rwlock)
        pthread_mutex_lock(&mutex);
    else if (hold_us)
        pthread_rwlock_wrlock(&rwlock);
    else
        pthread_rwlock_rdlock(&rwlock);
    waited += now() - begin;
    if (hold_us)
        usleep(hold_us);
    if (use_rwlock)
        pthread_rwlock_unlock(&rwlock);
    else
        pthread_mutex_unlock(&mutex);
}

static void *hold_long(void *unused)
{
    for (; now() < deadline; usleep(1000)) {
        use_lock(40000);
        sem_post(&jobs);
    }
    return unused;
}

static void *want_briefly(void *unused)
{
    for (; now() < deadline; usleep(3000))
        use_lock(0);
    return unused;
}

static void *idle_on_condition(void *unused)
{
    pthread_mutex_lock(&queue);
    while (pthread_cond_wait(&work, &queue) == 0)
        continue;
    return unused;
}

static void *idle_on_semaphore(void *unused)
{
    while (sem_wait(&jobs) == 0)
        continue;
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    use_rwlock = argc > 1;
    pthread_t threads[THREADS];
    sigset_t start;
    sigemptyset(&start);
    sigaddset(&start, SIGUSR1);
    sigprocmask(SIG_BLOCK, &start, NULL);
    sem_init(&jobs, 0, 0);
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, i % 2 ? idle_on_condition : idle_on_semaphore, NULL);
    dprintf(1, "ready\n");
    sigwait(&start, &(int){0});
    deadline = now() + 2000000;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, i ? want_briefly : hold_long, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    dprintf(1, "waited %ld\n", waited);
    return pause();
}
