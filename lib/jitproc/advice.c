#include "jitproc/advice.h"

#include <stdlib.h>

#include "base/notes.h"

#define DOTNET_SETTINGS "DOTNET_PerfMapEnabled=1 and DOTNET_PerfMapStubGranularity=2"

/* The first row that fits counts. JIT_NONE stands for any runtime, and a NULL fix for its usual
 * one. */
static const struct advice {
    enum jit_runtime runtime;
    enum jit_obstacle obstacle;
    const char *code;
    const char *why;
    const char *fix;
} table[] = {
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
    {JIT_NONE, OBSTACLE_NO_SWITCH, "jit-restart", "it logs its functions only if started to", NULL},
    {JIT_NONE, OBSTACLE_NONE, "jit-no-log", "no perf map or jitdump of it lists that code", NULL},
};

static const char *const languages[] = {
    [JIT_NONE] = "JIT",        [JIT_DOTNET] = ".NET",   [JIT_JAVA] = "Java",
    [JIT_NODE] = "JavaScript", [JIT_PYTHON] = "Python", [JIT_OTHER] = "JIT",
};

void jit_advise_names(enum jit_runtime runtime, enum jit_obstacle obstacle, const char *who)
{
    const struct advice *row = table;
    while (row < table + COUNT_OF(table) - 1 &&
           (row->obstacle != obstacle || (row->runtime && row->runtime != runtime)))
        row++;
    char *cause = xformat("the %s code of %s has no names: %s", languages[runtime], who, row->why);
    note_problem(row->code, cause, row->fix ? row->fix : jit_runtime_fix(runtime));
    free(cause);
}

void jit_advise_frame_pointers(const char *who)
{
    char *cause = xformat("Java callers are missing from the stacks of %s: its compiled code "
                          "keeps no frame pointers",
                          who);
    note_problem("jit-frame-pointers", cause, "start it with -XX:+PreserveFramePointer");
    free(cause);
}
