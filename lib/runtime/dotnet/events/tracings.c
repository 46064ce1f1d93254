#include "runtime/dotnet/events/tracings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/notes.h"

enum {
    SILENCE_MS = 2000
};

/* A runtime opens its socket and loads its program well within this. */
#define STARTUP_TIME (3 * NS_PER_SECOND)
#define STOP_TIME_MAX (30 * NS_PER_SECOND)

/* A process that has been looked at. A new start time or name is a new program. */
struct sighting {
    struct proc_stat stat;
    u64 young_until;
    bool settled;
    bool traced;
    char *untold_cause;
    char *untold_fix;
};

int tracings_open(struct tracings *tracings, struct error *err)
{
    tracings->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    return tracings->poll_fd < 0 ? fail_errno(err, "cannot wait for events") : 0;
}

static struct sighting *sight(struct tracings *tracings, pid_t pid)
{
    struct proc_stat stat;
    if (proc_stat(pid, &stat) < 0)
        return NULL;
    struct map_slot *slot = map_put(&tracings->seen, (u64)pid);
    struct sighting *sighting = slot->pointer ? slot->pointer : xcalloc(1, sizeof *sighting);
    if (!slot->pointer || sighting->stat.start_ticks != stat.start_ticks) {
        sighting->young_until = proc_start_monotonic_ns(&stat) + STARTUP_TIME;
        sighting->settled = sighting->traced = false;
    } else if (strcmp(sighting->stat.comm, stat.comm) != 0) {
        sighting->young_until = monotonic_ns() + STARTUP_TIME;
        sighting->settled = sighting->traced;
    }
    sighting->stat = stat;
    slot->pointer = sighting;
    return sighting;
}

/* A pid that comes round again gets a file of its own. */
static int create_file(const char *folder, pid_t pid, struct error *err)
{
    int fd = -EEXIST;
    for (unsigned run = 1; fd == -EEXIST; run++) {
        char *path = run == 1 ? xformat("%s/dotnet-%d.nettrace", folder, pid)
                              : xformat("%s/dotnet-%d.%u.nettrace", folder, pid, run);
        fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0)
            fd = fail_errno(err, "cannot create '%s'", path);
        free(path);
    }
    return fd;
}

static int adopt(struct tracings *tracings, struct tracing tracing, const char *name,
                 struct error *err)
{
    tracing.as_text = tracings->as_text;
    tracing.out =
        tracings->folder ? create_file(tracings->folder, tracing.pid, err) : STDOUT_FILENO;
    struct epoll_event watch = {.events = EPOLLIN, .data.u64 = tracings->count};
    GROW(tracings->items, tracings->capacity, tracings->count + 1);
    tracings->items[tracings->count++] = tracing;
    tracings->open_count++;
    if (epoll_ctl(tracings->poll_fd, EPOLL_CTL_ADD, tracing.stream, &watch) < 0)
        return fail_errno(err, "cannot wait for events");
    if (tracing.out < 0)
        return tracing.out;
    msg_note("tracing the .NET events of %s (pid %d)", name, tracing.pid);
    return 0;
}

static void keep_refusal(struct tracings *tracings, struct sighting *sighting, int status,
                         const struct error *why)
{
    /* Among many, a process that is not ours to look at is most likely not .NET either. */
    bool named = tracings->target->kind == TARGET_PIDS;
    bool foreign = status == -EACCES || status == -EPERM;
    bool matters = status != -ENOEXEC && status != -ESRCH && (named || !foreign);
    int rank = matters ? 2 : named;
    if (rank > tracings->refusal_rank || rank == 2) {
        tracings->refusal = *why;
        tracings->refusal_rank = rank;
    }
    if (matters && sighting->settled && !tracings->optional && !sighting->untold_cause) {
        sighting->untold_cause = xstrdup(why->text);
        sighting->untold_fix = xstrdup(why->fix);
    }
}

static int visit(struct tracings *tracings, pid_t pid, struct error *err)
{
    struct sighting *sighting = sight(tracings, pid);
    if (!sighting || sighting->settled)
        return 0;
    struct tracing tracing;
    struct error why;
    bool young = monotonic_ns() < sighting->young_until;
    int status = tracing_start(&tracing, pid, tracings->providers, &why);
    sighting->traced = status == 0;
    sighting->settled = !young || (status != -EAGAIN && status != -ENOEXEC);
    tracings->waiting |= !sighting->settled;
    if (status == 0)
        return adopt(tracings, tracing, sighting->stat.comm, err);
    keep_refusal(tracings, sighting, status, &why);
    return 0;
}

static void tell_refusals(struct tracings *tracings, bool aloud)
{
    MAP_EACH(slot, &tracings->seen)
    {
        struct sighting *sighting = slot->pointer;
        if (aloud && sighting->untold_cause)
            note_problem("dotnet-events", sighting->untold_cause, sighting->untold_fix);
        free(sighting->untold_cause);
        free(sighting->untold_fix);
        sighting->untold_cause = sighting->untold_fix = NULL;
    }
}

int tracings_scan(struct tracings *tracings, bool announce, struct error *err)
{
    bool takes_many = tracings->folder || tracings->as_text;
    tracings->members.target = tracings->target;
    members_scan(&tracings->members);
    const struct pids *pids = &tracings->members.pids;
    /* A lone nettrace is of the very process that was named. */
    if (tracings->target->kind == TARGET_PIDS && !takes_many)
        pids = &tracings->target->pids;
    tracings->waiting = false;
    int status = 0;
    for (size_t i = 0; i < pids->count && status == 0 && (takes_many || !tracings->count); i++)
        status = visit(tracings, pids->items[i], err);
    if (announce)
        tell_refusals(tracings, true);
    return status;
}

int tracings_pump(struct tracings *tracings, int milliseconds, struct error *err)
{
    struct epoll_event ready[64];
    int count = epoll_wait(tracings->poll_fd, ready, COUNT_OF(ready), milliseconds);
    for (int i = 0; i < count; i++) {
        struct tracing *tracing = &tracings->items[ready[i].data.u64];
        int status = tracing_pump(tracing, err);
        tracings->open_count -= tracing->stream < 0;
        /* A process that died at once is no reason to stop tracing the others. */
        if (status < 0 && !(status == -ENODATA && tracings->folder))
            return status;
    }
    return count != 0;
}

int tracings_close(struct tracings *tracings, struct error *err)
{
    for (size_t i = 0; i < tracings->count; i++)
        if (tracings->items[i].stream >= 0)
            tracing_ask_to_stop(&tracings->items[i]);
    int status = 0;
    u64 deadline = monotonic_ns() + STOP_TIME_MAX;
    for (int pumped = 1; pumped && tracings->open_count && monotonic_ns() < deadline;) {
        pumped = tracings_pump(tracings, SILENCE_MS, status < 0 ? NULL : err);
        status = status < 0 ? status : MIN(pumped, 0);
    }
    for (size_t i = 0; i < tracings->count; i++) {
        if (tracings->items[i].stream >= 0)
            msg_warn("process %d did not finish its events: the last ones are missing",
                     tracings->items[i].pid);
        int closed = tracing_close(&tracings->items[i], status < 0 ? NULL : err);
        status = status < 0 ? status : closed;
    }
    tell_refusals(tracings, false);
    MAP_EACH(slot, &tracings->seen)
    {
        free(slot->pointer);
    }
    map_free(&tracings->seen);
    members_free(&tracings->members);
    free(tracings->items);
    close(tracings->poll_fd);
    return status;
}
