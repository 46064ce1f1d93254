/* Node: how it is recognised, what makes it log, and how V8 spells its names. */
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "runtime/binary.h"
#include "runtime/launch/settings.h"
#include "runtime/node/read/reader.h"
#include "runtime/process/advice.h"
#include "runtime/process/logs.h"

enum {
    EMPTY_LOG_MAX = 4096 /* a longer isolate log holds something that the user asked for */
};

static bool is_file(const char *path)
{
    return binary_is_named(path, "node") || binary_is_named(path, "nodejs") ||
           binary_is_named(path, "libnode");
}

/* Distributions build it as a small program and a library. */
static bool is_launcher(const char *path)
{
    return strcmp(path_leaf(path), "node") == 0 || strcmp(path_leaf(path), "nodejs") == 0;
}

/* The library is stripped of the names of V8's built-ins, which the log has. */
static enum file_role role_of_file(const char *path)
{
    return starts_with(path_leaf(path), "libnode.so") ? FILE_PART_LOGGED : FILE_FOREIGN;
}

static bool prepare_launch(const struct launch *launch)
{
    (void)launch;
    const char *own = launch_value("NODE_OPTIONS");
    bool ours = !strstr(own, "--perf-basic-prof") && !strstr(own, "--perf-prof");
    if (!strstr(own, "--interpreted-frames-native-stack"))
        launch_prepend("NODE_OPTIONS", "--interpreted-frames-native-stack");
    if (ours)
        launch_prepend("NODE_OPTIONS", "--perf-basic-prof");
    return ours;
}

static void inspect(struct jit_process *process, struct inspection *inspection)
{
    process->logs_by_launch &= !jit_command_has(inspection, "--perf-basic") &&
                               !jit_command_has(inspection, "--perf-prof") &&
                               !jit_command_has(inspection, "--perf_");
    if (process->logs_by_launch)
        process->work_folder = proc_link(process->pid, "cwd");
}

struct isolate_logs {
    struct gate *gate;
    int folder;
    char ending[JIT_LOG_NAME_SIZE];
};

static bool remove_if_empty(void *context, const char *name)
{
    const struct isolate_logs *logs = context;
    struct stat file;
    if (ends_with(name, logs->ending) && gate_stat_at(logs->gate, logs->folder, name, &file) == 0 &&
        S_ISREG(file.st_mode) && file.st_size < EMPTY_LOG_MAX)
        gate_unlink(logs->gate, logs->folder, name);
    return true;
}

/* With its perf map on, V8 also begins a general log in its working folder, for each isolate. */
static void remove_isolate_logs(const struct jit_process *process)
{
    if (!process->work_folder)
        return;
    struct isolate_logs logs = {process->gate, gate_resolve(process->gate, process->work_folder),
                                ""};
    if (logs.folder < 0)
        return;
    snprintf(logs.ending, sizeof logs.ending, "-%d-v8.log", process->status.inner_pid);
    gate_list(logs.gate, logs.folder, "isolate-0x", remove_if_empty, &logs);
    close(logs.folder);
}

/* A name is "TAG:*FUNCTION FILE:LINE:COLUMN", where '*' marks the tier. 0 if it has no tag. */
static size_t tag_size(const char *name)
{
    static const char *const tags[] = {
        "JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:",
    };
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (starts_with(name, tags[i]))
            return strlen(tags[i]);
    return 0;
}

static const char *skip_tier(const char *text)
{
    /* Code that was entered in the middle of a loop. */
    text += text[0] == 'o' && (text[1] == '*' || text[1] == '+');
    return *text && strchr("*~^+", *text) ? text + (text[1] == '\'' ? 2 : 1) : text;
}

static bool spells(const char *name)
{
    return tag_size(name);
}

static bool without_tier(struct buf *out, const char *name)
{
    size_t tag = tag_size(name);
    if (!tag)
        return false;
    buf_add(out, name, tag);
    buf_puts(out, skip_tier(name + tag));
    return true;
}

/* The space before the file. Both a function and a path may hold spaces of their own. */
static const char *find_gap(const char *text)
{
    for (const char *at = text; (at = strchr(at, ' ')); at++)
        if (at[1] == '/' || starts_with(at, " file:") || starts_with(at, " node:"))
            return at;
    return strrchr(text, ' ');
}

/* Before ":LINE:COLUMN". */
static const char *find_position(const char *file)
{
    const char *end = file + strlen(file);
    for (int numbers = 0; numbers < 2; numbers++) {
        const char *colon = memrchr(file, ':', end - file);
        if (colon && colon + 1 < end && colon + 1 + strspn(colon + 1, "0123456789") == end)
            end = colon;
    }
    return end;
}

static bool shorten(const char *name, struct short_name *parts)
{
    const char *function = skip_tier(name + tag_size(name));
    const char *gap = find_gap(function);
    if (!gap)
        return false;
    const char *position = find_position(gap + 1);
    /* Only their places tell a file's nameless functions apart. */
    if (gap == function)
        buf_printf(&parts->function, "(anonymous)%s", position);
    else
        buf_add(&parts->function, function, gap - function);
    buf_add(&parts->file, gap + 1, position - gap - 1);
    return true;
}

static const struct jit_advice advice[] = {
    {OBSTACLE_GAPS, "jit-gaps", "its log lacks code that it ran",
     "start it with --perf-basic-prof, which unlike --perf-prof writes each function at once"},
    {0},
};

const struct runtime runtime_node = {
    .name = "node",
    .language = "JavaScript",
    .exports = (const char *const[]){"node_module_register", NULL},
    .is_file = is_file,
    .is_launcher = is_launcher,
    .role_of_file = role_of_file,
    .prepare_launch = prepare_launch,
    .inspect = inspect,
    .logs = &(const struct runtime_logs){.remove_rest = remove_isolate_logs},
    .reader = &v8_reader,
    .snapshot_size = 32 << 10,
    .roots = (const char *const[]){"node::Start", NULL},
    .spells = spells,
    .without_tier = without_tier,
    .shorten = shorten,
    .names_fix = "start it with NODE_OPTIONS='--perf-basic-prof --interpreted-frames-native-stack'",
    .advice = advice,
};
