#include "runtime/dotnet/unloading.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "runtime/dotnet/events/providers.h"
#include "runtime/dotnet/ipc.h"
#include "runtime/dotnet/methods/decoder.h"

/* Two periods of a CPU quota, and more. */
#define WATCH_TIME (250 * NS_PER_MS)
#define KEYWORD_LOADER 0x8ULL

enum {
    LEVEL_INFORMATIONAL = 4,
    BUFFER_MB = 1,
    SLICE_MS = 10,
};

struct watch {
    int fd;
    struct live_trace trace;
    bool has_ended;
    bool saw_unloading;
};

static void read_some(struct watch *watch)
{
    if (poll(&(struct pollfd){watch->fd, POLLIN, 0}, 1, SLICE_MS) <= 0)
        return;
    ssize_t got = blocks_fill(&watch->trace.blocks, watch->fd);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    const struct events *events = &watch->trace.events;
    struct block block;
    u64 lost = 0;
    int status;
    while ((status = live_trace_next(&watch->trace, &block, &lost, NULL)) > 0)
        for (size_t i = 0; i < events->batch_count; i++)
            watch->saw_unloading |= decoder_tells_of_unloading(&events->batch[i]);
    watch->has_ended = status < 0 || got <= 0 || watch->trace.blocks.ended;
}

static int open_session(int fd, const struct patience *patience, u64 *session, struct error *err)
{
    static const struct provider loader = {RUNTIME_PROVIDER, "", KEYWORD_LOADER,
                                           LEVEL_INFORMATIONAL};
    struct providers providers = {.buffer_mb = BUFFER_MB};
    struct buf request = {0};
    providers_add(&providers, &loader);
    providers_encode(&providers, &request);
    int status = dotnet_start_session(fd, &request, patience, session, err);
    buf_free(&request);
    providers_free(&providers);
    return status;
}

/* The runtime sends what it still holds when the session stops. */
static int follow(struct watch *watch, pid_t pid, u64 session, const struct patience *patience,
                  struct error *err)
{
    for (u64 until = monotonic_ns() + WATCH_TIME; !watch->has_ended && monotonic_ns() < until;)
        read_some(watch);
    int control = dotnet_stop_session(pid, session);
    if (control < 0)
        return control;
    for (u64 asked_at = monotonic_ns();
         !watch->has_ended && !patience_has_run_out(patience, asked_at);)
        read_some(watch);
    close(control);
    return watch->has_ended ? 0 : wake_fail_silent(err);
}

int dotnet_check_unloading(pid_t pid, const struct patience *patience, struct error *err)
{
    struct watch watch = {.fd = dotnet_connect(pid, NULL)};
    if (watch.fd < 0)
        return 0;
    u64 session = 0;
    int status = open_session(watch.fd, patience, &session, err);
    if (status == 0)
        status = follow(&watch, pid, session, patience, err);
    close(watch.fd);
    live_trace_free(&watch.trace);
    if (!watch.saw_unloading)
        return status == -ETIMEDOUT ? status : 0;
    fail(err, EBUSY, "it unloads assemblies, and .NET can crash if it lists older code meanwhile");
    error_fix(err, "start it with COMPlus_PerfMapEnabled=1 (on .NET 10, only from 10.0.12), or "
                   "record it while it unloads none");
    return -EBUSY;
}
