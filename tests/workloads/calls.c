/* Makes calls that a stop would cut short, and counts those that return differently. It runs until
 * SIGTERM, which only a thread that makes no such call takes, and prints NAME VALUE lines.
 * Usage: calls MODE
 *   streams   writes, reads, sends and receives 256 KiB at a time, on four threads
 *   kernel    getrandom and reads of /dev/zero: nearly all of its time is in long calls
 *   waits     works between brief epoll_wait, poll, nanosleep and sigtimedwait calls
 *   filtered  the last two, with all signals blocked and a seccomp filter that kills for any other
 *   cheap     computes, with a cheap call in each round
 *   idle N    N threads that wait, and nothing else
 *   pool N    N threads that each wake for a brief job, beside a steady one; it times both */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

enum {
    SIZE = 256 << 10
};

static _Atomic long calls, wrong, pool_ns, steady_ns;
static int pipes[2], sockets[2], zero, poller;
static long members;

static void expect(const char *call, long result, long wanted)
{
    calls++;
    if (result != wanted && wrong++ < 10)
        fprintf(stderr, "%s gave %ld for %ld (%m)\n", call, result, wanted);
}

static long cpu_ns(void)
{
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1000000000 + t.tv_nsec;
}

static inline __attribute__((always_inline)) void burn(long rounds)
{
    for (unsigned long x = 1; rounds--;) {
        x = x * 6364136223846793005 + 1;
        __asm__ volatile("" : "+r"(x));
    }
}

FRAME static void compute(long rounds)
{
    burn(rounds);
}

static void *write_pipe(void *data)
{
    for (;; compute(20000))
        expect("write", write(pipes[1], data, SIZE), SIZE);
    return NULL;
}

static void *read_pipe(void *data)
{
    for (;;)
        expect("read", read(pipes[0], data, SIZE) > 0, 1);
    return NULL;
}

static void *send_socket(void *data)
{
    for (;; compute(20000))
        expect("send", send(sockets[0], data, SIZE, 0), SIZE);
    return NULL;
}

static void *receive_socket(void *data)
{
    for (;;)
        expect("recv", recv(sockets[1], data, SIZE, MSG_WAITALL), SIZE);
    return NULL;
}

FRAME static void fill(void *data)
{
    expect("getrandom", syscall(SYS_getrandom, data, SIZE / 4, 0), SIZE / 4);
    expect("read", read(zero, data, SIZE), SIZE);
}

FRAME static void wait_briefly(void)
{
    static const struct timespec moment = {0, 1000};
    struct epoll_event event;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    compute(100000);
    expect("epoll_wait", epoll_pwait(poller, &event, 1, calls % 5 == 0, NULL), 0);
    compute(100000);
    expect("poll", ppoll(NULL, 0, &moment, NULL), 0);
    compute(100000);
    expect("nanosleep", nanosleep(&moment, NULL), 0);
    compute(100000);
    expect("sigtimedwait", sigtimedwait(&set, NULL, &moment) < 0 ? errno : 0, EAGAIN);
}

static void *stay_in_kernel(void *data)
{
    for (;;)
        fill(data);
    return NULL;
}

static void *alternate(void *unused)
{
    for (;;)
        wait_briefly();
    return unused;
}

#define ALLOW(call)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void *filtered(void *data)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(getrandom),
        ALLOW(read),
        ALLOW(write),
        ALLOW(epoll_pwait),
        ALLOW(ppoll),
        ALLOW(nanosleep),
        ALLOW(clock_nanosleep),
        ALLOW(rt_sigtimedwait),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        exit(2);
    for (;; wait_briefly())
        fill(data);
    return NULL;
}

FRAME static void cheap_call(void)
{
    expect("getppid", syscall(SYS_getppid) >= 0, 1);
}

static void *call_cheaply(void *unused)
{
    for (;; cheap_call())
        compute(20000);
    return unused;
}

static void *idle(void *unused)
{
    struct epoll_event event;
    for (;;)
        expect("epoll_wait", epoll_wait(poller, &event, 1, -1), 0);
    return unused;
}

FRAME static void pool_job(void)
{
    burn(150000);
}

FRAME static void steady_job(void)
{
    burn(10000000);
}

static void repeat(void (*job)(void), _Atomic long *total, useconds_t pause)
{
    for (;; usleep(pause)) {
        long began = cpu_ns();
        job();
        *total += cpu_ns() - began;
    }
}

static void *member(void *unused)
{
    static _Atomic long started;
    usleep((useconds_t)(started++ * 500000 / members));
    repeat(pool_job, &pool_ns, 500000);
    return unused;
}

static void *steady(void *unused)
{
    repeat(steady_job, &steady_ns, 100000);
    return unused;
}

static void start(void *(*work)(void *), long count)
{
    for (pthread_t thread; count--;)
        if (pthread_create(&thread, NULL, work, members ? NULL : calloc(1, SIZE)))
            exit(2);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    sigset_t ending;
    int taken;
    members = argc > 2 ? atol(argv[2]) : 0;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    zero = open("/dev/zero", O_RDONLY);
    poller = epoll_create1(0);
    if (pipe(pipes) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
        return 2;
    if (strcmp(mode, "streams") == 0) {
        start(write_pipe, 1);
        start(read_pipe, 1);
        start(send_socket, 1);
        start(receive_socket, 1);
    } else if (strcmp(mode, "kernel") == 0) {
        start(stay_in_kernel, 1);
    } else if (strcmp(mode, "waits") == 0) {
        start(alternate, 1);
    } else if (strcmp(mode, "filtered") == 0) {
        start(filtered, 1);
    } else if (strcmp(mode, "cheap") == 0) {
        start(call_cheaply, 1);
    } else if (strcmp(mode, "idle") == 0) {
        start(idle, members);
    } else if (strcmp(mode, "pool") == 0) {
        start(member, members);
        start(steady, 1);
    } else {
        return 2;
    }
    sigwait(&ending, &taken);
    printf("calls %ld\nwrong %ld\n", calls, wrong);
    if (pool_ns)
        printf("pool_percent %.1f\n", 100.0 * pool_ns / (pool_ns + steady_ns));
    return 0;
}
