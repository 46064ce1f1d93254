#include "jitproc/advice.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/notes.h"

#define DOTNET_SETTINGS "DOTNET_PerfMapEnabled=1 and DOTNET_PerfMapStubGranularity=2"

/* The first row that fits counts. JIT_NONE stands for any runtime, and a NULL fix for its usual
 * one. */
static const struct jit_advice table[] = {
    {JIT_DOTNET, OBSTACLE_TOO_OLD, "jit-too-old", "before .NET 8 a running process cannot be woken",
     "start it with COMPlus_PerfMapEnabled=1"},
    {JIT_DOTNET, OBSTACLE_DISABLED, "jit-disabled", "its diagnostics are switched off",
     "start it without DOTNET_EnableDiagnostics=0, or with " DOTNET_SETTINGS},
    {JIT_JAVA, OBSTACLE_TOO_OLD, "jit-too-old", "before Java 17 a JVM cannot write a perf map",
     "run it on Java 17 or later, or with an agent that writes one, such as "
     "-agentpath:libperf-jvmti.so"},
    {JIT_JAVA, OBSTACLE_DISABLED, "jit-disabled", "attaching to it is switched off",
     "start it without -XX:+DisableAttachMechanism"},
    {JIT_JAVA, OBSTACLE_UNSURE, "jit-unsure", "it has not shown that it would answer a signal",
     "start HotSpot with -XX:+StartAttachListener, or OpenJ9 with -Xjit:perfTool"},
    {JIT_NONE, OBSTACLE_READ_ONLY, "jit-read-only", "it has no writable folder for its log",
     "give it a writable /tmp (in Kubernetes, an emptyDir)"},
    {JIT_PYTHON, OBSTACLE_TOO_OLD, "jit-too-old", "before 3.12 Python cannot list its functions",
     "run it on Python 3.12 or later, with PYTHONPERFSUPPORT=1"},
    {JIT_PYTHON, OBSTACLE_UNWALKED, "jit-unwalked", "its stacks end inside the interpreter",
     "record with '--stacks dwarf'; in a pipe of your own, add stackwalk after idinject"},
    {JIT_DOTNET, OBSTACLE_GAPS, "jit-gaps", "its log lacks code that it ran",
     "start it with " DOTNET_SETTINGS ", or with no such setting and record with --wake"},
    {JIT_JAVA, OBSTACLE_GAPS, "jit-gaps", "that code was compiled after its last perf map",
     "stop the recording before the JVM ends, or start it with -XX:+UnlockDiagnosticVMOptions "
     "-XX:+DumpPerfMapAtExit"},
    {JIT_NODE, OBSTACLE_GAPS, "jit-gaps", "its log lacks code that it ran",
     "start it with --perf-basic-prof, which unlike --perf-prof writes each function at once"},
    {JIT_NONE, OBSTACLE_GAPS, "jit-gaps", "its log lacks code that it ran",
     "have it flush its log after each method, and check that its /tmp has room"},
    {JIT_NONE, OBSTACLE_NO_SWITCH, "jit-restart", "it logs its functions only if started to", NULL},
    {JIT_NONE, OBSTACLE_NONE, "jit-no-log", "no perf map or jitdump of it lists that code", NULL},
};

static const char *const languages[] = {
    [JIT_NONE] = "JIT",        [JIT_DOTNET] = ".NET",   [JIT_JAVA] = "Java",
    [JIT_NODE] = "JavaScript", [JIT_PYTHON] = "Python", [JIT_OTHER] = "JIT",
};

struct jit_advice jit_find_advice(enum jit_runtime runtime, enum jit_obstacle obstacle)
{
    const struct jit_advice *row = table;
    while (row < table + COUNT_OF(table) - 1 &&
           (row->obstacle != obstacle || (row->runtime && row->runtime != runtime)))
        row++;
    return (struct jit_advice){runtime, obstacle, row->code, row->why,
                               row->fix ? row->fix : jit_runtime_fix(runtime)};
}

static void note(const struct jit_advice *advice, const char *who)
{
    char *cause = xformat("%s%s code of %s has no names: %s",
                          advice->obstacle == OBSTACLE_GAPS ? "some " : "",
                          languages[advice->runtime], who, advice->why);
    note_problem(advice->code, cause, advice->fix);
    free(cause);
}

void jit_advise_names(enum jit_runtime runtime, enum jit_obstacle obstacle, const char *who)
{
    struct jit_advice advice = jit_find_advice(runtime, obstacle);
    note(&advice, who);
}

int jit_explain(const struct jit_process *process, struct error *err)
{
    struct jit_advice advice = jit_find_advice(process->runtime, process->obstacle);
    fail(err, ENOTSUP, "cannot wake %s (pid %d): %s", process->stat.comm, process->pid, advice.why);
    error_fix(err, "%s", advice.fix);
    return -ENOTSUP;
}

static char *failure_path(const char *store, pid_t pid)
{
    return xformat("%s/jit-failure-%d", store, pid);
}

void jit_keep_failure(const char *store, pid_t pid, const struct error *failure)
{
    char *path = failure_path(store, pid);
    struct atomic_file file;
    unlink(path);
    if (failure && make_dirs(store, 0700) == 0 && atomic_open(&file, path, 0600, NULL) == 0) {
        write_all(file.fd, failure->text, strlen(failure->text) + 1);
        write_all(file.fd, failure->fix, strlen(failure->fix) + 1);
        atomic_commit(&file, NULL);
    }
    free(path);
}

bool jit_advise_failure(const char *store, pid_t pid, enum jit_runtime runtime, const char *who)
{
    char *path = failure_path(store, pid);
    struct buf text = {0};
    read_file(path, sizeof(struct error), &text);
    struct cursor in = cursor_of(text.data, text.size);
    struct jit_advice advice = {.runtime = runtime, .code = "jit-wake", .why = cursor_string(&in)};
    advice.fix = cursor_string(&in);
    if (!in.bad)
        note(&advice, who);
    buf_free(&text);
    free(path);
    return !in.bad;
}

void jit_advise_frame_pointers(const char *who)
{
    char *cause = xformat("Java callers are missing from the stacks of %s: its compiled code "
                          "keeps no frame pointers",
                          who);
    note_problem(JIT_FRAME_POINTERS_CODE, cause, JIT_FRAME_POINTERS_FIX);
    free(cause);
}

void jit_advise_contest(const char *who)
{
    char *cause = xformat("JIT code of %s is unnamed, or may be misnamed, at addresses that were "
                          "used again: a perf map has no times",
                          who);
    note_problem("jit-reused", cause,
                 "record with 'collect start', which follows the map as it grows, or have the "
                 "runtime write a jitdump");
    free(cause);
}
