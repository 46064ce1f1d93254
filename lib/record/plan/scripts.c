#include "record/plan/scripts.h"

#include <stdlib.h>

#include "record/builtin/frames.h"
#include "runtime/process/logs.h"
#include "runtime/read/attach.h"

static bool is_interpreter(const struct runtime *runtime)
{
    return runtime && runtime->reader && runtime->reader->interpreter;
}

static const struct runtime *of_command(const char *command)
{
    const struct runtime *runtime = runtime_of_command(command);
    char *path = is_interpreter(runtime) ? runtime_find_command(command) : NULL;
    bool unseen = path && !(runtime->logs_if_launched && runtime->logs_if_launched(path));
    free(path);
    return unseen ? runtime : NULL;
}

static bool has_log(pid_t pid)
{
    struct jit_process process;
    bool logs = jit_inspect(pid, &process) == 0 &&
                (process.dump_path || jit_is_writing(&process, JIT_LOG_MAP));
    jit_process_free(&process);
    return logs;
}

/* An idle helper beside a busy program of another kind does not decide. */
static const struct runtime *of_members(const struct target *target)
{
    struct pids members = {0};
    target_members(target, &members);
    const struct runtime *busiest = NULL;
    pid_t busiest_pid = 0;
    u64 all = 0, in_scripts = 0, most = 0;
    for (size_t i = 0; i < members.count; i++) {
        struct proc_stat stat;
        if (proc_stat(members.items[i], &stat) < 0)
            continue;
        const struct runtime *runtime = runtime_of_process(members.items[i]);
        all += stat.cpu_ticks;
        if (!is_interpreter(runtime))
            continue;
        in_scripts += stat.cpu_ticks;
        if (stat.cpu_ticks >= most) {
            most = stat.cpu_ticks;
            busiest = runtime;
            busiest_pid = members.items[i];
        }
    }
    pids_free(&members);
    struct error err;
    return busiest && in_scripts * 2 >= all && !has_log(busiest_pid) &&
                   reading_probe(busiest_pid, &err) == 0
               ? busiest
               : NULL;
}

const struct runtime *plan_unseen_scripts(const struct plan *plan, struct error *why)
{
    const struct target *target = &plan->asked.target;
    if (plan->asked.stacks == STACKS_FP ||
        (target->kind == TARGET_ALL && !plan->launched && !proc_in_pid_namespace()))
        return NULL;
    const struct runtime *runtime =
        plan->launched ? of_command(plan->launched) : of_members(target);
    cpu_set_t one = {0};
    CPU_SET(0, &one);
    struct frame_copies *copies = runtime ? frame_copies_new(&one, 1, why) : NULL;
    frame_copies_free(copies);
    return copies ? NULL : runtime;
}
