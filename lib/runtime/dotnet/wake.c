/* What a live .NET's version and settings allow, and the two ways to its names: its perf map and
 * jitdump, or its method events. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/dotnet/dotnet.h"
#include "runtime/dotnet/ipc.h"
#include "runtime/dotnet/methods.h"
#include "runtime/dotnet/unloading.h"
#include "runtime/dotnet/version.h"
#include "runtime/wake/waker.h"

#define START_TIME (500 * NS_PER_MS)
#define LAST_NAMES_TIME (30 * NS_PER_SECOND)

enum {
    STEP_MS = 100
};

/* The values are the runtime's. */
enum logs {
    NO_LOGS,
    BOTH_LOGS,
    DUMP_ONLY,
};

static const char *setting(struct inspection *inspection, const char *name)
{
    char variable[64];
    snprintf(variable, sizeof variable, "DOTNET_%s", name);
    const char *value = environment_get(&inspection->environment, variable);
    snprintf(variable, sizeof variable, "COMPlus_%s", name);
    return value ? value : environment_get(&inspection->environment, variable);
}

static bool is(const char *value, const char *wanted)
{
    return value && strcmp(value, wanted) == 0;
}

/* Its socket opens before it is fit to list its code, and asking then can crash it. */
static bool is_starting(const struct jit_process *process, const struct proc_maps *maps)
{
    for (size_t i = 0; i < maps->count; i++)
        if (strstr(maps->items[i].path, "/System.Runtime.dll"))
            return false;
    return monotonic_ns() < proc_start_monotonic_ns(&process->stat) + START_TIME ||
           !jit_has_thread(process->pid, ".NET Finalizer");
}

static enum jit_obstacle obstacle_of_version(struct jit_process *process,
                                             const struct inspection *inspection)
{
    char text[BINARY_TEXT_SIZE] = "";
    jit_binary_text(process, inspection, DOTNET_VERSION_TAG, text);
    struct dotnet_version version = dotnet_version_of(text, inspection->binary->path);
    enum dotnet_map map = dotnet_map_of(version);
    process->major_version = version.major;
    return map == DOTNET_MAP_ANY_TIME   ? OBSTACLE_NONE
           : map == DOTNET_MAP_AT_START ? OBSTACLE_TOO_OLD
                                        : OBSTACLE_UNSAFE;
}

void dotnet_inspect(struct jit_process *process, struct inspection *inspection)
{
    process->can_stream = !is(setting(inspection, "EnableDiagnostics"), "0") &&
                          !is(setting(inspection, "EnableDiagnostics_IPC"), "0");
    process->obstacle =
        process->can_stream ? obstacle_of_version(process, inspection) : OBSTACLE_DISABLED;
    process->starting = is_starting(process, inspection->maps);
    const char *logs = setting(inspection, "PerfMapEnabled");
    process->logs_by_request = logs && !is(logs, "0");
    process->log_has_stopped = (is(logs, "1") || is(logs, "2")) && !process->dump_path;
    const char *folder = setting(inspection, "PerfMapJitDumpPath");
    if (folder) {
        free(process->log_folder);
        process->log_folder = xstrdup(folder);
    }
}

static int ask(const struct wake_request *request, enum logs logs, struct error *err)
{
    int fd = dotnet_connect(request->process->pid, err);
    if (fd < 0)
        return fd;
    struct buf payload = {0};
    if (logs)
        buf_u32(&payload, logs);
    int status = dotnet_request(fd, logs ? DOTNET_ENABLE_PERF_MAP : DOTNET_DISABLE_PERF_MAP,
                                &payload, monotonic_ns() + WAKE_TRANSFER_TIME, err);
    if (status == 0)
        status = wake_await_answer(fd, request->patience, err);
    if (status == 0)
        status = dotnet_reply(fd, &payload, monotonic_ns() + WAKE_TRANSFER_TIME, err);
    if (status == -ENOTSUP)
        error_fix(err, "start it with COMPlus_PerfMapEnabled=1");
    buf_free(&payload);
    close(fd);
    return status;
}

static int switch_on(const struct wake_request *request, struct error *err)
{
    return ask(request, BOTH_LOGS, err);
}

/* A jitdump stops for good at its first failed write, while the map, if any, goes on. */
static int renew(const struct wake_request *request, struct error *err)
{
    return ask(request, DUMP_ONLY, err);
}

static int switch_off(const struct wake_request *request, struct error *err)
{
    return ask(request, NO_LOGS, err);
}

static bool is_patient(void *context)
{
    const struct name_stream *stream = context;
    return stream->go_on(stream->context, false);
}

static int may_list(void *context, struct error *err)
{
    const struct name_stream *stream = context;
    return stream->may_list(stream->context, err);
}

static void log_method(void *context, const struct dotnet_method *method)
{
    struct name_log *log = ((const struct name_stream *)context)->log;
    (method->is_transient ? name_log_add_transient : name_log_add)(log, method->time, method->start,
                                                                   method->size, method->name);
}

static int stream_names(const struct jit_process *process, const struct name_stream *stream,
                        struct error *err)
{
    struct dotnet_methods *methods;
    struct dotnet_listener listener = {log_method, is_patient, may_list, (void *)stream};
    int status = dotnet_methods_start(&methods, process->pid, &listener, err);
    if (status < 0)
        return status;
    do {
        status = dotnet_methods_step(methods, STEP_MS, err);
        name_log_flush(stream->log, dotnet_methods_complete_until(methods));
    } while (status > 0 && stream->go_on(stream->context, dotnet_methods_listed(methods)));
    int ending =
        dotnet_methods_stop(methods, monotonic_ns() + LAST_NAMES_TIME, status < 0 ? NULL : err);
    name_log_flush(stream->log, dotnet_methods_complete_until(methods));
    dotnet_methods_free(methods);
    return status < 0 ? status : ending;
}

const struct runtime_waker dotnet_waker = {
    .check_listing = dotnet_check_unloading,
    .switch_on = switch_on,
    .renew = renew,
    .switch_off = switch_off,
    .stream = stream_names,
};
