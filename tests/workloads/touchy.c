/* Notices being traced. Each MODE runs until SIGTERM, then prints what it saw as NAME VALUE lines.
 * Usage: touchy MODE
 *   epoll     alternates 0.2 ms of work with a 1 ms epoll_wait, and counts EINTR
 *   signals   works, and counts queued signals that a second thread sends it
 *   wakeups   works between endless waits, which only a timer's signal can end
 *   duty      works 30 ms in work(), then waits 70 ms in rest()
 *   threads   works beside 300 threads that stay in rest() */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

static volatile sig_atomic_t ending;
static volatile long received, errors, sink;
static long sent;
static int poller;

static long microseconds(clockid_t clock)
{
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

FRAME static void work(long length)
{
    for (long end = microseconds(CLOCK_MONOTONIC) + length; microseconds(CLOCK_MONOTONIC) < end;)
        for (int i = 0; i < 2000; i++)
            sink += i;
}

FRAME static void rest(int milliseconds)
{
    struct epoll_event events[64];
    if (epoll_wait(poller, events, 64, milliseconds) < 0 && !ending)
        errors += errno == EINTR;
}

static void on_signal(int number)
{
    if (number == SIGTERM)
        ending = 1;
    else
        received++;
}

static void *send_signals(void *thread)
{
    for (; !ending; usleep(20))
        sent += pthread_sigqueue(*(pthread_t *)thread, SIGRTMIN, (union sigval){0}) == 0;
    return NULL;
}

static void count_signals(void)
{
    pthread_t self = pthread_self(), sender;
    signal(SIGRTMIN, on_signal);
    pthread_create(&sender, NULL, send_signals, &self);
    while (!ending)
        work(1000);
    pthread_join(sender, NULL);
    usleep(1000); /* what is still queued arrives at a system call */
    printf("sent %ld\nreceived %ld\n", sent, received);
}

/* A wait that is restarted after a true signal would end only at the next. */
static void count_wakeups(void)
{
    sigset_t alarm, none;
    long waits = 0, wrong = 0;
    sigemptyset(&none);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm, NULL);
    signal(SIGALRM, on_signal);
    /* Out of step with the kernel's tick, or that might never find it at work. */
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 397}, {0, 397}}, NULL);
    for (; !ending; waits++) {
        struct epoll_event event;
        long before = received;
        work(300);
        int result = epoll_pwait(poller, &event, 1, -1, &none);
        wrong += !ending && (result >= 0 || errno != EINTR || received != before + 1);
    }
    printf("waits %ld\nwrong %ld\n", waits, wrong);
}

FRAME static void *idle(void *unused)
{
    while (!ending)
        rest(-1);
    return unused;
}

/* The true shares, by the process's own clocks. */
static void alternate(long work_length, int rest_milliseconds)
{
    long began = microseconds(CLOCK_MONOTONIC), worked = 0, waits = 0;
    for (; !ending; waits++) {
        long before = microseconds(CLOCK_MONOTONIC);
        work(work_length);
        worked += microseconds(CLOCK_MONOTONIC) - before;
        rest(rest_milliseconds);
    }
    printf("waits %ld\neintr %ld\nworking_percent %.1f\n", waits, errors,
           100.0 * worked / (microseconds(CLOCK_MONOTONIC) - began));
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    poller = epoll_create1(0);
    signal(SIGTERM, on_signal);
    if (strcmp(mode, "epoll") == 0) {
        alternate(200, 1);
    } else if (strcmp(mode, "duty") == 0) {
        alternate(30000, 70);
    } else if (strcmp(mode, "signals") == 0) {
        count_signals();
    } else if (strcmp(mode, "wakeups") == 0) {
        count_wakeups();
    } else if (strcmp(mode, "threads") == 0) {
        pthread_t thread;
        for (int i = 0; i < 300; i++)
            pthread_create(&thread, NULL, idle, NULL);
        while (!ending)
            work(1000);
    } else {
        return 2;
    }
    return 0;
}
