/* HotSpot, and OpenJ9 as far as its perf map goes: how a JVM is recognised, and its names. */
#include "runtime/jvm/jvm.h"
#include "base/text.h"
#include "runtime/binary.h"
#include "runtime/jvm/read/reader.h"
#include "runtime/launch/settings.h"
#include "runtime/names/signature.h"
#include "runtime/process/advice.h"
#include "runtime/process/logs.h"

static bool is_file(const char *path)
{
    return binary_is_named(path, "libjvm");
}

static bool is_launcher(const char *path)
{
    return strcmp(path_leaf(path), "java") == 0;
}

static bool prepare_launch(const struct launch *launch)
{
    (void)launch;
    bool ours = !strstr(launch_value("JAVA_TOOL_OPTIONS"), "DumpPerfMapAtExit");
    /* A JVM before 17 refuses to start on the last flag, unless told to ignore it. */
    launch_prepend("JAVA_TOOL_OPTIONS",
                   "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer "
                   "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit");
    return ours;
}

/* "RETURN package.Class.method(PARAMETERS)", a shape that C++ and .NET have too. */
static bool shorten(const char *name, struct short_name *parts)
{
    return signature_shorten(name, &parts->function);
}

static const struct jit_advice advice[] = {
    {OBSTACLE_TOO_OLD, "jit-too-old", "before Java 17 a JVM cannot write a perf map",
     "run it on Java 17 or later, or with an agent that writes one, such as "
     "-agentpath:libperf-jvmti.so"},
    {OBSTACLE_DISABLED, "jit-disabled", "attaching to it is switched off",
     "start it without -XX:+DisableAttachMechanism"},
    {OBSTACLE_UNSURE, "jit-unsure", "it has not shown that it would answer a signal",
     "start HotSpot with -XX:+StartAttachListener, or OpenJ9 with -Xjit:perfTool"},
    {OBSTACLE_GAPS, "jit-gaps", "that code was compiled after its last perf map",
     "stop the recording before the JVM ends, or start it with -XX:+UnlockDiagnosticVMOptions "
     "-XX:+DumpPerfMapAtExit"},
    {0},
};

static const struct lock_rule locks[] = {
    {.pattern = "ObjectMonitor::[Ee]nter*", .kind = LOCK_OWN_WORD},
    {.pattern = "ObjectMonitor::[Rr]eenter*", .kind = LOCK_OWN_WORD},
    {.pattern = "*java.util.concurrent.locks.Reentrant*.lock*", .kind = LOCK_OWN_WORD},
    {.pattern = "*java.util.concurrent.locks.Reentrant*.tryLock*", .kind = LOCK_OWN_WORD},
    {.pattern = "*java.util.concurrent.locks.StampedLock.acquire*", .kind = LOCK_OWN_WORD},
    {0},
};

const struct runtime runtime_jvm = {
    .name = "java",
    .language = "Java",
    .exports = (const char *const[]){"gHotSpotVMStructs", "J9_CreateJavaVM", NULL},
    .is_file = is_file,
    .is_launcher = is_launcher,
    .prepare_launch = prepare_launch,
    .inspect = jvm_inspect,
    .waker = &jvm_waker,
    .logs = &(const struct runtime_logs){.snapshots = true},
    .reader = &hotspot_reader,
    .snapshot_size = 32 << 10,
    .locks = locks,
    .sample_allocations = jvm_sample_allocations,
    .roots =
        (const char *const[]){"JavaMain", "thread_native_entry", "*.main(java.lang.String\\[])*",
                              "*java.lang.Thread.run()*", NULL},
    .shorten = shorten,
    .names_fix = "record with 'collect start --wake', or run 'jcmd PID Compiler.perfmap' before "
                 "the recording ends",
    .stacks_fix = "record with --stacks auto, as the JVM's user or as root; or start it with "
                  "-XX:+PreserveFramePointer",
    .advice = advice,
};
