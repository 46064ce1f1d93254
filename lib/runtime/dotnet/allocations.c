/* A .NET process's allocations, from an EventPipe session. The runtime ends that by itself when our
 * end of the socket closes. */
#include "runtime/dotnet/nettrace/allocations.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/units.h"
#include "os/limits.h"
#include "runtime/dotnet/dotnet.h"
#include "runtime/dotnet/events/providers.h"
#include "runtime/dotnet/ipc.h"
#include "runtime/wake/waker.h"

#define KEYWORD_GC 0x1ULL
#define KEYWORD_ALLOCATION_SAMPLING 0x80000000000ULL
#define ANSWER_TIME (30 * NS_PER_SECOND)
#define LAST_EVENTS_TIME (10 * NS_PER_SECOND)

enum {
    FIRST_THAT_STOPS_SAFELY = 5,
    FIRST_THAT_SAMPLES = 10,
    LEVEL_INFORMATIONAL = 4,
    LEVEL_VERBOSE = 5,
    BUFFER_MB = 16,
    SLICE_MS = 50,
    /* Of the allocating thread. The guard leaves room for the one that sends the events. */
    EVENT_NS = 4500,
    FRAME_NS = 100,
};

static int check_fit(const struct jit_process *process, u32 *buffer_mb, struct error *err)
{
    struct limits limits = {0};
    limits_read(process->pid, &limits);
    *buffer_mb = (u32)MIN(limits_headroom(&limits, RESOURCE_MEMORY).spare / 4 / MB, BUFFER_MB);
    limits_free(&limits);
    if (!process->can_stream) {
        fail(err, ENOTSUP, "its diagnostics are switched off");
        error_fix(err, "start it without DOTNET_EnableDiagnostics=0");
    } else if (process->major_version && process->major_version < FIRST_THAT_STOPS_SAFELY) {
        fail(err, ENOTSUP, "before .NET 5 a thread can hang when its events are switched off");
        error_fix(err, "run it on .NET 6 or later");
    } else if (!*buffer_mb) {
        fail(err, ENOTSUP, "it is too near its memory limit to buffer its events");
        error_fix(err, "raise that limit by a few megabytes");
    } else {
        return 0;
    }
    return -ENOTSUP;
}

/* A tick blames the object that happens to end each 100 KB, which a regular pattern can fool. */
static void encode_request(const struct jit_process *process, u32 buffer_mb, struct buf *request)
{
    static const struct provider ticks = {RUNTIME_PROVIDER, "", KEYWORD_GC, LEVEL_VERBOSE};
    static const struct provider samples = {RUNTIME_PROVIDER, "", KEYWORD_ALLOCATION_SAMPLING,
                                            LEVEL_INFORMATIONAL};
    struct providers providers = {.buffer_mb = buffer_mb};
    providers_add(&providers, process->major_version >= FIRST_THAT_SAMPLES ? &samples : &ticks);
    providers_encode(&providers, request);
    providers_free(&providers);
}

/* 1 while it goes on, 0 at its end, or a negative errno. */
static int read_some(struct allocation_stream *stream, int fd, struct error *err)
{
    if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, SLICE_MS) <= 0)
        return 1;
    ssize_t got = blocks_fill(&stream->trace.blocks, fd);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 1;
    int status = allocation_stream_read(stream, err);
    if (status < 0)
        fail(err, -status, "what it sent cannot be read: %s", err->text);
    return status < 0 ? status : got > 0 && !stream->trace.blocks.ended;
}

static bool charge(struct allocation_stream *stream)
{
    u64 cost = stream->events_seen * EVENT_NS + stream->frames_seen * FRAME_NS;
    stream->events_seen = stream->frames_seen = 0;
    return stream->sink->charge(stream->sink->context, cost);
}

/* 1 if it was we who ended the session, 0 if the runtime did, or a negative errno. */
static int follow(pid_t pid, int fd, u64 session, struct allocation_stream *stream,
                  struct error *err)
{
    int status = 1;
    while (status > 0 && !*stream->sink->stop && charge(stream))
        status = read_some(stream, fd, err);
    int control = status ? dotnet_stop_session(pid, session) : -1;
    for (u64 deadline = monotonic_ns() + LAST_EVENTS_TIME; status > 0;)
        status = monotonic_ns() < deadline ? read_some(stream, fd, err) : wake_fail_silent(err);
    if (control >= 0)
        close(control);
    charge(stream);
    return status < 0 ? status : control >= 0;
}

static int run_session(const struct jit_process *process, const struct allocation_sink *sink,
                       struct error *err)
{
    u32 buffer_mb;
    int status = check_fit(process, &buffer_mb, err);
    int fd = status < 0 ? status : dotnet_connect(process->pid, err);
    if (fd < 0)
        return fd;
    struct buf request = {0};
    struct allocation_stream stream = {.sink = sink, .trace.asked_at = monotonic_ns()};
    u64 session = 0;
    encode_request(process, buffer_mb, &request);
    struct patience patience = {monotonic_ns() + ANSWER_TIME, sink->stop};
    status = dotnet_start_session(fd, &request, &patience, &session, err);
    stream.trace.started_by = monotonic_ns();
    if (status == 0) {
        sink->begin(sink->context);
        status = follow(process->pid, fd, session, &stream, err);
    }
    close(fd);
    allocation_stream_free(&stream);
    buf_free(&request);
    return status;
}

int dotnet_sample_allocations(const struct jit_process *process, const struct allocation_sink *sink,
                              struct error *err)
{
    int status;
    while ((status = run_session(process, sink, err)) > 0) {
        while (!*sink->stop && !sink->charge(sink->context, 0))
            usleep(SLICE_MS * 1000);
        if (*sink->stop)
            return 0;
    }
    return jit_is_alive(process) ? status : 0;
}
