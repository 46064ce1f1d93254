#include "runtime/dotnet/methods.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/limits.h"
#include "os/procfs.h"
#include "runtime/dotnet/events/providers.h"
#include "runtime/dotnet/ipc.h"
#include "runtime/dotnet/methods/decoder.h"
#include "runtime/wake/waker.h"

/* The loader's events, the JIT's, and one for each ReadyToRun method's first call. */
#define METHOD_KEYWORDS 0x2000000018ULL
/* A runtime sends what it has every 100 ms. */
#define DELIVERY_TIME (500 * NS_PER_MS)
#define SILENCE_MAX (5 * NS_PER_SECOND)
#define LISTING_PAUSE_LEAST NS_PER_SECOND
/* 3.1 leaks about 4 KB a listing. With pauses that grow by this, a day of them costs it 5 MB. */
#define LISTING_PAUSE_GROWTH (100 * NS_PER_MS)

enum {
    LEVEL_VERBOSE = 5,
    LIVE_BUFFER_MB = 16,
    LISTING_BUFFER_MB = 256,
    SLICE_MS = 50,
    /* A runtime lists about 100 MB of events a second: it then spends 1% of its time on that. */
    LISTING_PAUSE_NS_PER_BYTE = 1000,
    IDLE_PAUSES_MAX = 4,
};

struct session {
    int fd;      /* -1 if there is none */
    int control; /* the connection that asked for its stop, or -1 */
    u64 id;
    struct method_stream stream;
};

struct dotnet_methods {
    pid_t pid;
    u64 start_ticks;
    struct dotnet_listener listener;
    bool lists_only;
    struct method_decoder *decoder;
    struct session live, listing;
    u32 listings; /* that have ended */
    u32 idle_pauses;
    u64 next_listing;
    u64 next_listing_cpu; /* of the process, so that a slow one pays no greater share */
    u64 complete_until;
    bool has_lost;
    bool live_is_whole; /* its stream came to its proper end */
    bool is_cut;        /* the last listing was */
    u32 listing_mb;
    bool must_not_list;
    struct error why_not;
};

static bool is_alive(const struct dotnet_methods *methods)
{
    struct proc_stat now;
    return proc_stat(methods->pid, &now) == 0 && proc_stat_alive(&now) &&
           now.start_ticks == methods->start_ticks;
}

static u64 cpu_used(pid_t pid)
{
    struct proc_stat now;
    return proc_stat(pid, &now) == 0 ? proc_ticks_ns(now.cpu_ticks) : 0;
}

/* The runtime's buffer comes out of the process's memory, and a listing fills it before a byte is
 * sent: by 1 KB a method up to .NET 6. */
static u32 affordable_mb(pid_t pid, u32 most)
{
    struct limits limits = {0};
    limits_read(pid, &limits);
    u64 spare = limits_headroom(&limits, RESOURCE_MEMORY).spare;
    limits_free(&limits);
    return (u32)MIN(spare / 3 >> 20, most);
}

/* 1 while it goes on, 0 at its end, or a negative errno. */
static int read_session(struct dotnet_methods *methods, struct session *session, struct error *err)
{
    ssize_t got = blocks_fill(&session->stream.trace.blocks, session->fd);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 1;
    int status = decoder_read(methods->decoder, &session->stream, err);
    if (status < 0 && err)
        fail(err, -status, "cannot read what process %d sent: %s", methods->pid, err->text);
    return status < 0 ? status : got > 0 && !session->stream.trace.blocks.ended;
}

/* A runtime that is short of CPU takes long to answer, and its reports must not back up meanwhile.
 */
static int ask(struct dotnet_methods *methods, int fd, enum dotnet_command command,
               const struct buf *payload, struct error *err)
{
    u64 deadline = monotonic_ns() + DOTNET_ANSWER_WAIT;
    int status = dotnet_request(fd, command, payload, deadline, err);
    struct pollfd watch[] = {{fd, POLLIN, 0}, {methods->live.fd, POLLIN, 0}};
    while (status == 0 && poll(watch, COUNT_OF(watch), SLICE_MS) >= 0 && !watch[0].revents) {
        if (watch[1].revents && read_session(methods, &methods->live, NULL) <= 0)
            watch[1].fd = -1;
        if (monotonic_ns() > deadline && !methods->listener.is_patient(methods->listener.context))
            status = wake_fail_silent(err);
    }
    return status;
}

static int open_session(struct dotnet_methods *methods, const struct provider *provider,
                        bool rundown, u32 buffer_mb, struct session *session, struct error *err)
{
    pid_t pid = methods->pid;
    if (!buffer_mb) {
        fail(err, ENOMEM, "process %d is too near its memory limit to list its methods", pid);
        error_fix(err, "raise that limit by a few megabytes");
        return -ENOMEM;
    }
    int fd = dotnet_connect(pid, err);
    if (fd < 0)
        return fd;
    struct providers providers = {.rundown = rundown, .buffer_mb = buffer_mb};
    struct buf request = {0};
    providers_add(&providers, provider);
    providers_encode(&providers, &request);
    *session = (struct session){.fd = -1, .control = -1, .stream.trace.asked_at = monotonic_ns()};
    int status = ask(methods, fd, DOTNET_COLLECT_TRACING2, &request, err);
    if (status == 0)
        status = dotnet_session_reply(fd, &session->id, err);
    session->stream.trace.started_by = monotonic_ns();
    buf_free(&request);
    providers_free(&providers);
    if (status < 0)
        close(fd);
    else
        session->fd = fd;
    return status;
}

static void ask_to_stop(pid_t pid, struct session *session)
{
    if (session->fd >= 0 && session->control < 0)
        session->control = dotnet_stop_session(pid, session->id);
}

static void close_session(struct session *session)
{
    if (session->control >= 0)
        close(session->control);
    if (session->fd >= 0)
        close(session->fd);
    live_trace_free(&session->stream.trace);
    session->fd = session->control = -1;
}

/* A rundown comes when a session stops. This one has no events of its own. */
static int begin_listing(struct dotnet_methods *methods, struct error *err)
{
    static const struct provider nobody = {"Perfpipe-Listing", "", 0, 0};
    int status = methods->listener.may_list(methods->listener.context, &methods->why_not);
    methods->must_not_list = status == -EBUSY;
    methods->next_listing = monotonic_ns() + LISTING_PAUSE_LEAST;
    if (status < 0 && err)
        *err = methods->why_not;
    if (status < 0)
        return methods->must_not_list ? 0 : status;
    methods->listing_mb = affordable_mb(methods->pid, LISTING_BUFFER_MB);
    status = open_session(methods, &nobody, true, methods->listing_mb, &methods->listing, err);
    ask_to_stop(methods->pid, &methods->listing);
    if (status == 0 && methods->listing.control < 0) {
        status = fail(err, -methods->listing.control, "cannot reach .NET process %d again: %s",
                      methods->pid, strerror(-methods->listing.control));
        close_session(&methods->listing);
    }
    if (status == 0) {
        methods->has_lost |= decoder_gaps(methods->decoder)->lost != 0;
        *decoder_gaps(methods->decoder) = (struct method_gaps){0};
    }
    return status;
}

static void end_listing(struct dotnet_methods *methods)
{
    const struct method_stream *stream = &methods->listing.stream;
    struct method_gaps *gaps = decoder_gaps(methods->decoder);
    /* Another listing would lose as much. */
    gaps->lost -= MIN(gaps->lost, stream->trace.events.lost);
    methods->is_cut = stream->trace.events.lost || !stream->has_ended_listing;
    bool has_news = decoder_end_listing(methods->decoder);
    methods->idle_pauses = has_news ? 1 : MIN(methods->idle_pauses * 2, (u32)IDLE_PAUSES_MAX);
    u64 pause = MAX(stream->trace.blocks.offset * LISTING_PAUSE_NS_PER_BYTE,
                    LISTING_PAUSE_LEAST + methods->listings * LISTING_PAUSE_GROWTH);
    methods->next_listing = monotonic_ns() + pause * methods->idle_pauses;
    methods->next_listing_cpu = methods->lists_only ? cpu_used(methods->pid) + pause : 0;
    if (methods->lists_only && !methods->is_cut)
        methods->complete_until = stream->trace.started_by;
    methods->listings++;
    close_session(&methods->listing);
}

static bool has_lost_nothing(const struct dotnet_methods *methods)
{
    return !methods->has_lost && !decoder_gaps(methods->decoder)->lost;
}

static bool wants_listing(const struct dotnet_methods *methods)
{
    const struct method_gaps *gaps = decoder_gaps(methods->decoder);
    return methods->listing.fd < 0 && !methods->must_not_list &&
           (methods->lists_only || gaps->lost || gaps->unsized);
}

/* 3.1 is the one version that does not know this command. */
static int find_version(struct dotnet_methods *methods, struct error *err)
{
    int fd = dotnet_connect(methods->pid, err);
    if (fd < 0)
        return fd;
    struct buf reply = {0};
    int status = ask(methods, fd, DOTNET_PROCESS_INFO, &reply, err);
    methods->lists_only =
        status < 0 || dotnet_reply(fd, &reply, monotonic_ns() + DOTNET_ANSWER_WAIT, NULL) < 0;
    buf_free(&reply);
    close(fd);
    return status;
}

void dotnet_methods_free(struct dotnet_methods *methods)
{
    ask_to_stop(methods->pid, &methods->live);
    close_session(&methods->live);
    close_session(&methods->listing);
    decoder_free(methods->decoder);
    free(methods);
}

int dotnet_methods_start(struct dotnet_methods **out, pid_t pid,
                         const struct dotnet_listener *listener, struct error *err)
{
    static const struct provider runtime = {RUNTIME_PROVIDER, "", METHOD_KEYWORDS, LEVEL_VERBOSE};
    struct proc_stat stat = {0};
    proc_stat(pid, &stat);
    struct dotnet_methods *methods = *out = xmalloc(sizeof *methods);
    *methods = (struct dotnet_methods){
        .pid = pid,
        .start_ticks = stat.start_ticks,
        .listener = *listener,
        .live = {.fd = -1, .control = -1},
        .listing = {.fd = -1, .control = -1},
        .idle_pauses = 1,
    };
    int status = find_version(methods, err);
    methods->decoder = decoder_new(pid, methods->lists_only, listener->take, listener->context);
    /* Reports first, so that no method falls between them and the listing. */
    if (status == 0 && !methods->lists_only)
        status = open_session(methods, &runtime, false, affordable_mb(pid, LIVE_BUFFER_MB),
                              &methods->live, err);
    if (status == 0)
        status = begin_listing(methods, err);
    if (status < 0)
        dotnet_methods_free(methods);
    return status;
}

/* Reads what comes within the wait, and then names it unless a listing is under way. */
static int pump(struct dotnet_methods *methods, int wait_ms, struct error *err)
{
    struct pollfd watch[] = {{methods->listing.fd, POLLIN, 0}, {methods->live.fd, POLLIN, 0}};
    u64 until = monotonic_ns() + SLICE_MS * NS_PER_MS + (u64)wait_ms * NS_PER_MS;
    int status = 0, ready;
    for (; status >= 0 && (ready = poll(watch, COUNT_OF(watch), wait_ms)) > 0; wait_ms = 0) {
        if (watch[0].revents && (status = read_session(methods, &methods->listing, err)) <= 0)
            end_listing(methods);
        if (status >= 0 && watch[1].revents &&
            (status = read_session(methods, &methods->live, err)) <= 0) {
            if (status < 0)
                ask_to_stop(methods->pid, &methods->live);
            methods->live_is_whole = methods->live.stream.trace.blocks.ended;
            close_session(&methods->live);
        }
        watch[0].fd = methods->listing.fd;
        watch[1].fd = methods->live.fd;
        if (monotonic_ns() > until)
            break;
    }
    if (methods->listing.fd >= 0)
        return MIN(status, 0);
    const struct method_stream *live = &methods->live.stream;
    if (methods->live.fd >= 0 && has_lost_nothing(methods)) {
        /* Where code is being freed, silence is not trusted: the sender may only be starved. */
        u64 heard = ready == 0 && !live->has_unloaded
                        ? monotonic_ns()
                        : live->trace.start + live->trace.events.last_time;
        methods->complete_until = MAX(methods->complete_until, heard - MIN(heard, DELIVERY_TIME));
    }
    decoder_drain(methods->decoder, false);
    return MIN(status, 0);
}

int dotnet_methods_step(struct dotnet_methods *methods, int wait_ms, struct error *err)
{
    /* One that fails, as when the process is stopped, is tried again after the pause. */
    if (wants_listing(methods) && monotonic_ns() >= methods->next_listing &&
        cpu_used(methods->pid) >= methods->next_listing_cpu && is_alive(methods))
        begin_listing(methods, NULL);
    int status = pump(methods, wait_ms, err);
    if (status < 0)
        return status;
    if (methods->live.fd >= 0 || methods->listing.fd >= 0 ||
        (methods->lists_only && !methods->must_not_list && is_alive(methods)))
        return 1;
    decoder_drain(methods->decoder, true);
    return 0;
}

bool dotnet_methods_listed(const struct dotnet_methods *methods)
{
    return methods->listings || (methods->must_not_list && !methods->lists_only);
}

u64 dotnet_methods_complete_until(const struct dotnet_methods *methods)
{
    return methods->complete_until;
}

static int read_to_end(struct dotnet_methods *methods, u64 deadline, struct error *err)
{
    int status = 0;
    for (u64 heard = monotonic_ns();
         status == 0 && (methods->live.fd >= 0 || methods->listing.fd >= 0);) {
        u64 offset =
            methods->listing.stream.trace.blocks.offset + methods->live.stream.trace.blocks.offset;
        status = pump(methods, SLICE_MS, err);
        if (offset !=
            methods->listing.stream.trace.blocks.offset + methods->live.stream.trace.blocks.offset)
            heard = monotonic_ns();
        if (status == 0 && monotonic_ns() > MIN(deadline, heard + SILENCE_MAX) &&
            (methods->live.fd >= 0 || methods->listing.fd >= 0)) {
            status = fail(err, ETIMEDOUT, "process %d did not name its last methods in time",
                          methods->pid);
            error_fix(err, "check that it is not hung or frozen, and try again");
        }
    }
    decoder_drain(methods->decoder, true);
    return status;
}

static int report_gaps(const struct dotnet_methods *methods, bool alive, struct error *err)
{
    if (methods->must_not_list) {
        if (err)
            *err = methods->why_not;
        return -EBUSY;
    }
    if (methods->is_cut && alive) {
        fail(err, ENOBUFS,
             "process %d listed only some of its methods: more than %u MB of them "
             "would not fit in its memory",
             methods->pid, methods->listing_mb);
        error_fix(err, "raise its memory limit, or start it with COMPlus_PerfMapEnabled=1");
        return -ENOBUFS;
    }
    if (has_lost_nothing(methods))
        return 0;
    fail(err, ENOBUFS, "process %d compiled methods faster than it could report them",
         methods->pid);
    error_fix(err, "give the collector more CPU time, and record again");
    return -ENOBUFS;
}

int dotnet_methods_stop(struct dotnet_methods *methods, u64 deadline, struct error *err)
{
    u64 asked_at = monotonic_ns();
    ask_to_stop(methods->pid, &methods->live);
    bool was_asked = methods->live.control >= 0;
    int status = read_to_end(methods, deadline, err);
    if (status == 0 && was_asked && methods->live_is_whole && has_lost_nothing(methods))
        methods->complete_until = asked_at;
    if (status == 0 && wants_listing(methods) && is_alive(methods)) {
        status = begin_listing(methods, err);
        status = status == 0 ? read_to_end(methods, deadline, err) : is_alive(methods) ? status : 0;
    }
    if (status == 0)
        status = report_gaps(methods, is_alive(methods), err);
    return status;
}
