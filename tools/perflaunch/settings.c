#include "settings.h"

#include <stdlib.h>

#include "base/buf.h"

static const char *value_of(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* Ours go first, since the last of two flags wins. */
static void prepend(const char *name, const char *flags)
{
    const char *own = value_of(name);
    char *value = xformat("%s%s%s", flags, *own ? " " : "", own);
    setenv(name, value, 1);
    free(value);
}

/* Each of these returns whether it was the one to switch logging on. */

static bool set_dotnet(void)
{
    /* Without this, a jitdump that is on from the start stops after two records. */
    if (!*value_of("COMPlus_PerfMapStubGranularity"))
        setenv("DOTNET_PerfMapStubGranularity", "2", 0);
    if (*value_of("DOTNET_PerfMapEnabled") || *value_of("COMPlus_PerfMapEnabled"))
        return false;
    setenv("DOTNET_PerfMapEnabled", "1", 1);
    setenv("COMPlus_PerfMapEnabled", "1", 1); /* the only spelling before .NET 6 */
    return true;
}

static bool set_java(void)
{
    bool ours = !strstr(value_of("JAVA_TOOL_OPTIONS"), "DumpPerfMapAtExit");
    /* A JVM before 17 refuses to start on the last flag, unless told to ignore it. */
    prepend("JAVA_TOOL_OPTIONS", "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer "
                                 "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit");
    return ours;
}

static bool set_node(void)
{
    const char *own = value_of("NODE_OPTIONS");
    bool ours = !strstr(own, "--perf-basic-prof") && !strstr(own, "--perf-prof");
    if (!strstr(own, "--interpreted-frames-native-stack"))
        prepend("NODE_OPTIONS", "--interpreted-frames-native-stack");
    if (ours)
        prepend("NODE_OPTIONS", "--perf-basic-prof");
    return ours;
}

static bool set_python(void)
{
    if (*value_of("PYTHONPERFSUPPORT") || *value_of("PYTHON_PERF_JIT_SUPPORT"))
        return false;
    /* The perf map, not the jitdump, whose buffered end is lost if Python dies of a signal. */
    setenv("PYTHONPERFSUPPORT", "1", 1);
    return true;
}

void perflaunch_add_settings(bool claim_logs)
{
    static const struct {
        const char *name;
        bool (*set)(void);
    } runtimes[] = {
        {"dotnet", set_dotnet}, {"java", set_java}, {"node", set_node}, {"python", set_python}};
    struct buf ours = {0};

    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (runtimes[i].set())
            buf_printf(&ours, "%s%s", ours.size ? "," : "", runtimes[i].name);
    if (claim_logs && ours.size)
        setenv(LAUNCH_LOGS_VARIABLE, buf_cstr(&ours), 1);
    buf_free(&ours);
}
