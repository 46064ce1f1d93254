#include "record/memory/uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/pmu/event.h"
#include "record/pmu/files.h"

enum {
    CLOSERS_MAX = 4,
};

/* BPF_LINK_CREATE's part of union bpf_attr, which older headers lack. */
struct set_request {
    u32 program, target, attach_type, link_flags;
    u64 path, offsets, counter_offsets, cookies;
    u32 count, flags, pid, padding;
};

static int link_set(int program, const char *path, const u64 *offsets, const u64 *cookies,
                    size_t count, pid_t pid)
{
    struct set_request request = {.program = (u32)program,
                                  .attach_type = ATTACH_UPROBE_MULTI,
                                  .path = (uintptr_t)path,
                                  .offsets = (uintptr_t)offsets,
                                  .cookies = (uintptr_t)cookies,
                                  .count = (u32)count,
                                  .pid = (u32)pid};
    int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
    return fd < 0 ? -errno : fd;
}

/* A folder can have no probe. The first kernels with sets ran them for one thread of the process;
 * the change that mended this also refuses a negative pid before all else. */
bool uprobes_come_in_sets(int program)
{
    u64 zero = 0;
    return link_set(program, "/", &zero, &zero, 1, getpid()) == -EBADF &&
           link_set(program, "/", &zero, &zero, 1, -1) == -EINVAL;
}

static int link_one(int program, const char *path, u64 offset, u64 cookie, pid_t pid)
{
    char *type = pmu_read_line("/sys/bus/event_source/devices/uprobe/type");
    if (!type)
        return -EOPNOTSUPP;
    struct perf_event_attr attr = {.size = sizeof attr,
                                   .type = (u32)strtoul(type, NULL, 10),
                                   .config1 = (uintptr_t)path,
                                   .config2 = offset};
    free(type);
    int event = (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return -errno;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
    close(event);
    return link;
}

static void add_link(struct links *links, int fd)
{
    GROW(links->fds, links->capacity, links->count + 1);
    links->fds[links->count++] = fd;
}

/* Calls come last, so that no block is seen whose return or free is not. */
static int link_each(int program, const char *path, const struct allocator *allocator,
                     const u64 *cookies, pid_t pid, struct links *links)
{
    int status = 0;
    for (size_t i = 0; i < allocator->count; i++)
        add_link(links, -1);
    for (int calls = 0; calls < 2; calls++)
        for (size_t i = 0; i < allocator->count && status >= 0; i++)
            if ((allocator->probes[i].role >= ROLE_MALLOC) == calls)
                status = links->fds[i] =
                    link_one(program, path, allocator->probes[i].offset, cookies[i], pid);
    return status;
}

int uprobes_attach(int program, bool as_set, const struct allocator *allocator, pid_t pid,
                   struct links *links)
{
    /* The kernel would take these for every process. */
    if (pid <= 0)
        return -EINVAL;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", allocator->fd);
    size_t count = allocator->count;
    u64 *offsets = xcalloc(2 * count, sizeof *offsets), *cookies = offsets + count;
    /* A set is put in in its order too: calls go to its end. */
    for (size_t i = 0, front = 0, back = count; i < count; i++) {
        const struct probe *probe = &allocator->probes[i];
        size_t place = !as_set ? i : probe->role >= ROLE_MALLOC ? --back : front++;
        offsets[place] = probe->offset;
        cookies[place] = (u64)pid << ROLE_BITS | probe->role;
    }
    struct links made = {0};
    int status = as_set ? link_set(program, path, offsets, cookies, count, pid)
                        : link_each(program, path, allocator, cookies, pid, &made);
    if (as_set)
        add_link(&made, status);
    if (status < 0)
        links_close(&made);
    links_move(links, &made);
    free(offsets);
    return MIN(status, 0);
}

void links_move(struct links *to, struct links *from)
{
    for (size_t i = 0; i < from->count; i++)
        add_link(to, from->fds[i]);
    free(from->fds);
    *from = (struct links){0};
}

/* Several threads may share the work. */
static void *close_each(void *context)
{
    struct links *links = context;
    for (size_t i = 0; i < links->count; i++) {
        int fd = __atomic_exchange_n(&links->fds[i], -1, __ATOMIC_RELAXED);
        if (fd >= 0)
            close(fd);
    }
    return NULL;
}

/* Each close waits for the kernel's readers, while the probes of the other links go on costing. */
void links_close(struct links *links)
{
    pthread_t threads[CLOSERS_MAX];
    size_t count = 0;
    while (count + 1 < MIN(links->count, CLOSERS_MAX) &&
           pthread_create(&threads[count], NULL, close_each, links) == 0)
        count++;
    close_each(links);
    while (count)
        pthread_join(threads[--count], NULL);
    free(links->fds);
    *links = (struct links){0};
}

static int closers;

static void *close_and_free(void *context)
{
    struct links *links = context;
    close_each(links);
    free(links->fds);
    free(links);
    __atomic_sub_fetch(&closers, 1, __ATOMIC_RELAXED);
    return NULL;
}

void links_close_later(struct links *links)
{
    if (!links->count)
        return;
    pthread_t thread;
    struct links *moved = xmemdup(links, sizeof *links);
    *links = (struct links){0};
    if (__atomic_add_fetch(&closers, 1, __ATOMIC_RELAXED) <= CLOSERS_MAX &&
        pthread_create(&thread, NULL, close_and_free, moved) == 0)
        pthread_detach(thread);
    else
        close_and_free(moved);
}
