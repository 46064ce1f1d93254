#include "jitproc/inspect.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/text.h"
#include "jitlog/jitlog.h"
#include "jitproc/hotspot.h"
#include "jitproc/peer.h"
#include "procfs/maps.h"

#define DOTNET_START_TIME (500 * NS_PER_MS)

enum {
    FIRST_DOTNET_TO_WAKE = 8,
    FIRST_PYTHON_WITH_MAP = 312,
    FLAGS_FIELD = 7, /* of /proc/PID/stat, counted from after the name */
    FORKED_WITHOUT_EXEC = 0x40,
};

static const char *dotnet_setting(struct buf *environment, const char *name)
{
    char variable[64];
    snprintf(variable, sizeof variable, "DOTNET_%s", name);
    const char *value = peer_getenv(environment, variable);
    snprintf(variable, sizeof variable, "COMPlus_%s", name);
    return value ? value : peer_getenv(environment, variable);
}

static bool is_zero(const char *value)
{
    return value && strcmp(value, "0") == 0;
}

static bool is_on(const char *value)
{
    return value && !is_zero(value);
}

static void inspect_dotnet(struct jit_process *process, const struct proc_maps *maps,
                           struct buf *environment)
{
    static const char framework[] = "/Microsoft.NETCore.App/";
    bool has_library = false;
    for (size_t i = 0; i < maps->count; i++) {
        has_library |= strstr(maps->items[i].path, "/System.Runtime.dll") != NULL;
        const char *version = strstr(maps->items[i].path, framework);
        long major = version ? strtol(version + strlen(framework), NULL, 10) : 0;
        if (major > 0 && major < FIRST_DOTNET_TO_WAKE)
            process->obstacle = OBSTACLE_TOO_OLD;
    }
    if (!process->obstacle && (is_zero(dotnet_setting(environment, "EnableDiagnostics")) ||
                               is_zero(dotnet_setting(environment, "EnableDiagnostics_IPC"))))
        process->obstacle = OBSTACLE_DISABLED;
    const char *logs = dotnet_setting(environment, "PerfMapEnabled");
    process->logs_by_request = is_on(logs);
    process->asks_for_dump = logs && (strcmp(logs, "1") == 0 || strcmp(logs, "2") == 0);
    /* Its socket opens before it is fit to list its code, and asking then can crash it. */
    process->starting = !has_library && (monotonic_ns() < proc_start_monotonic_ns(&process->stat) +
                                                              DOTNET_START_TIME ||
                                         !jit_has_thread(process->pid, ".NET Finalizer"));
    const char *folder = dotnet_setting(environment, "PerfMapJitDumpPath");
    if (folder) {
        free(process->log_folder);
        process->log_folder = xstrdup(folder);
    }
}

/* Whether the command line itself, which we never add to, asks for a log. */
static bool command_asks_for_log(const struct jit_process *process)
{
    static const char *const options[] = {"--perf-basic", "--perf-prof", "--perf_", "-Xperf",
                                          "DumpPerfMapAtExit"};
    struct buf command = {0};
    proc_read(process->pid, "cmdline", &command);
    bool found = false;
    const char *word = buf_cstr(&command);
    for (const char *end = word + command.size; word < end; word += strlen(word) + 1) {
        for (size_t i = 0; i < COUNT_OF(options); i++)
            found |= strstr(word, options[i]) != NULL;
        found |= strcmp(word, "-X") == 0 && starts_with(MIN(word + 3, end), "perf");
    }
    buf_free(&command);
    return found;
}

static bool is_old_python(const struct proc_maps *maps)
{
    for (size_t i = 0; i < maps->count; i++) {
        const char *path = maps->items[i].path;
        if (jit_runtime_of_file(path) != JIT_PYTHON)
            continue;
        char *rest;
        long major = strtol(strstr(path_leaf(path), "python") + strlen("python"), &rest, 10);
        if (*rest == '.' && isdigit((u8)rest[1]))
            return major * 100 + strtol(rest + 1, NULL, 10) < FIRST_PYTHON_WITH_MAP;
    }
    return false;
}

static void inspect_settings(struct jit_process *process, const struct proc_maps *maps)
{
    struct buf environment = {0};
    proc_read(process->pid, "environ", &environment);
    if (process->runtime == JIT_DOTNET)
        inspect_dotnet(process, maps, &environment);
    else if (process->runtime == JIT_JAVA)
        hotspot_inspect(process, maps, &environment);
    else
        process->obstacle = is_old_python(maps) ? OBSTACLE_TOO_OLD : OBSTACLE_NO_SWITCH;
    const char *launched = peer_getenv(&environment, "PERFPIPE_LAUNCH_LOGS");
    process->logs_by_launch = launched && strstr(launched, jit_runtime_name(process->runtime)) &&
                              !command_asks_for_log(process);
    if (process->logs_by_launch && process->runtime == JIT_NODE)
        process->work_folder = proc_link(process->pid, "cwd");
    buf_free(&environment);
}

static bool cannot_write_logs(const struct jit_process *process)
{
    int folder = peer_resolve(process->pid, process->log_folder);
    if (folder < 0)
        return folder == -ENOENT;
    struct statvfs disk;
    bool read_only = fstatvfs(folder, &disk) == 0 && disk.f_flag & ST_RDONLY;
    close(folder);
    return read_only;
}

static void inspect_mappings(struct jit_process *process, const struct proc_maps *maps)
{
    for (size_t i = 0; i < maps->count; i++) {
        const char *path = maps->items[i].path;
        /* Where one runtime hosts another, the one that can be woken counts. */
        enum jit_runtime runtime = jit_runtime_of_file(path);
        if (runtime && (!process->runtime || runtime < process->runtime))
            process->runtime = runtime;
        if (!process->dump_path && jitlog_is_dump_path(path, NULL))
            process->dump_path = xstrdup(path);
    }
}

int jit_inspect(pid_t pid, struct jit_process *process)
{
    *process = (struct jit_process){.pid = pid, .log_folder = xstrdup("/tmp")};
    struct proc_maps maps = {0};
    int status = proc_status(pid, &process->status);
    if (status == 0)
        status = proc_stat(pid, &process->stat);
    if (status == 0)
        status = proc_maps(pid, &maps);
    if (status == 0)
        inspect_mappings(process, &maps);
    if (process->runtime) {
        inspect_settings(process, &maps);
        if (cannot_write_logs(process))
            process->obstacle = OBSTACLE_READ_ONLY;
    }
    proc_maps_free(&maps);
    return status;
}

void jit_process_free(struct jit_process *process)
{
    free(process->log_folder);
    free(process->work_folder);
    free(process->dump_path);
    *process = (struct jit_process){0};
}

bool jit_is_alive(const struct jit_process *process)
{
    struct proc_stat now;
    return proc_stat(process->pid, &now) == 0 && proc_stat_alive(&now) &&
           now.start_ticks == process->stat.start_ticks;
}

bool jit_has_thread(pid_t pid, const char *name)
{
    struct pids threads = {0};
    proc_threads(pid, &threads);
    bool found = false;
    for (size_t i = 0; i < threads.count && !found; i++) {
        struct proc_stat stat;
        found = proc_thread_stat(pid, threads.items[i], &stat) == 0 && strcmp(stat.comm, name) == 0;
    }
    pids_free(&threads);
    return found;
}

bool jit_is_forked_copy(const struct jit_process *process)
{
    struct buf text = {0};
    proc_read(process->pid, "stat", &text);
    const char *field = strrchr(buf_cstr(&text), ')');
    for (int i = 0; field && i < FLAGS_FIELD; i++)
        field = strchr(field + 1, ' ');
    bool forked = field && strtoul(field, NULL, 10) & FORKED_WITHOUT_EXEC;
    buf_free(&text);
    /* An orphan has another parent now. */
    char *own = forked ? proc_link(process->pid, "exe") : NULL;
    char *parents = own ? proc_link(process->stat.parent, "exe") : NULL;
    bool same = parents && strcmp(own, parents) == 0;
    free(own);
    free(parents);
    return same;
}
