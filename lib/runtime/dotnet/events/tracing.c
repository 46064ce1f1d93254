#include "runtime/dotnet/events/tracing.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/dotnet/dotnet.h"
#include "runtime/dotnet/ipc.h"
#include "runtime/dotnet/nettrace/print.h"
#include "runtime/dotnet/unloading.h"
#include "runtime/process/inspect.h"

static int refuse_other_program(pid_t pid, const char *name, struct error *err)
{
    fail(err, ENOEXEC, "cannot record .NET events of %s (pid %d): it is not a .NET process", name,
         pid);
    error_fix(err, "give the pid of the process that runs the .NET program");
    return -ENOEXEC;
}

static int refuse_closed(const struct jit_process *process, struct error *err)
{
    bool off = process->obstacle == OBSTACLE_DISABLED;
    int code = off ? ENOENT : EAGAIN;
    fail(err, code, "cannot record .NET events of %s (pid %d): %s", process->stat.comm,
         process->pid,
         off ? "its diagnostics are switched off"
             : "it has no diagnostics socket, so its diagnostics are switched off or its temporary "
               "folder is not writable");
    error_fix(err, "start it without DOTNET_EnableDiagnostics=0%s",
              off ? "" : ", and with a writable /tmp or TMPDIR");
    return -code;
}

/* The socket is tried first: a NativeAOT program has one, and no runtime library to show for it. */
static int connect_to_runtime(pid_t pid, struct error *err)
{
    int fd = dotnet_connect(pid, err);
    if (fd != -ENOENT)
        return fd;
    struct jit_process process;
    int status = jit_inspect(pid, &process);
    if (status < 0)
        fail(err, -status, "cannot look at process %d: %s", pid, strerror(-status));
    else if (process.runtime != &runtime_dotnet)
        status = refuse_other_program(pid, process.stat.comm, err);
    else
        status = refuse_closed(&process, err);
    jit_process_free(&process);
    return status;
}

static bool may_list(pid_t pid)
{
    struct error why;
    struct patience patience = {.deadline = monotonic_ns() + DOTNET_ANSWER_WAIT};
    if (dotnet_check_unloading(pid, &patience, &why) != -EBUSY)
        return true;
    msg_warn("the events of process %d will end with no list of its methods: %s", pid, why.text);
    return false;
}

static int encode_request(pid_t pid, const struct providers *asked, bool rundown,
                          struct buf *request, struct error *err)
{
    struct providers all = {.rundown = rundown};
    for (size_t i = 0; i < asked->count; i++)
        providers_add(&all, &asked->items[i]);
    if (asked->own_sources)
        providers_add_sources(&all, pid);
    bool any = all.count;
    providers_encode(&all, request);
    providers_free(&all);
    if (any)
        return 0;
    fail(err, EAGAIN, "nothing to trace in process %d: its own assemblies define no EventSource",
         pid);
    error_fix(err,
              "name a source or a set, as in '--events System.Net.Http' or '--events default'");
    return -EAGAIN;
}

int tracing_start(struct tracing *tracing, pid_t pid, const struct providers *providers,
                  struct error *err)
{
    /* Before the connection, since a runtime serves one at a time. */
    bool rundown = providers->rundown && may_list(pid);
    int fd = connect_to_runtime(pid, err);
    if (fd < 0)
        return fd;
    struct buf request = {0};
    u64 session = 0;
    int status = encode_request(pid, providers, rundown, &request, err);
    if (status == 0) {
        status = dotnet_request(fd, DOTNET_COLLECT_TRACING2, &request,
                                monotonic_ns() + DOTNET_ANSWER_WAIT, err);
        if (status == 0)
            status = dotnet_session_reply(fd, &session, err);
        if (status < 0) {
            fail(err, -status, "cannot record .NET events of process %d: %s", pid, err->text);
            error_fix(err, "check that it is not stopped, and runs .NET Core 3.1 or later");
        }
    }
    *tracing =
        (struct tracing){.pid = pid, .session = session, .stream = fd, .control = -1, .out = -1};
    buf_free(&request);
    if (status < 0)
        close(fd);
    return status;
}

static int put(struct tracing *tracing, const void *data, size_t size, struct error *err)
{
    if (write_all(tracing->out, data, size) < 0)
        return fail_errno(err, "cannot write the events of process %d", tracing->pid);
    return 0;
}

static int pass_on(struct tracing *tracing, const struct block *block, struct error *err)
{
    if (!tracing->as_text)
        return put(tracing, block->data, block->size, err);
    struct buf text = {0};
    u64 lost = tracing->events.lost;
    int status = events_decode(&tracing->events, block, err);
    events_print(&tracing->events, (u32)tracing->pid, &text);
    if (status == 0)
        status = put(tracing, text.data, text.size, err);
    if (tracing->events.lost > lost)
        msg_warn("%" PRIu64 " events were lost: they came faster than they could be printed",
                 tracing->events.lost - lost);
    buf_free(&text);
    return status;
}

int tracing_pump(struct tracing *tracing, struct error *err)
{
    ssize_t got = blocks_fill(&tracing->blocks, tracing->stream);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    struct block block;
    int status;
    while ((status = blocks_next(&tracing->blocks, &block, err)) > 0 &&
           (status = pass_on(tracing, &block, err)) == 0)
        continue;
    if (err && (status == -EBADMSG || status == -ENOTSUP || status == -EINVAL))
        fail(err, -status, "cannot read what process %d sent: %s", tracing->pid, err->text);
    if (status == 0 && got > 0 && !tracing->blocks.ended)
        return (int)got;
    int closed = tracing_close(tracing, status < 0 ? NULL : err);
    return status < 0 ? status : closed;
}

void tracing_ask_to_stop(struct tracing *tracing)
{
    tracing->control = dotnet_stop_session(tracing->pid, tracing->session);
}

int tracing_close(struct tracing *tracing, struct error *err)
{
    static const u8 end = NETTRACE_END_TAG;
    if (tracing->stream < 0)
        return 0;
    int status = 0;
    if (!tracing->as_text && tracing->blocks.offset && !tracing->blocks.ended)
        status = put(tracing, &end, sizeof end, err);
    else if (!tracing->as_text && !tracing->blocks.offset)
        status =
            fail(err, ENODATA, "no events of process %d: it ended, or stopped, before it sent any",
                 tracing->pid);
    if (tracing->out > STDERR_FILENO)
        close(tracing->out);
    if (tracing->control >= 0)
        close(tracing->control);
    close(tracing->stream);
    tracing->stream = tracing->control = tracing->out = -1;
    blocks_free(&tracing->blocks);
    events_free(&tracing->events);
    return status;
}
