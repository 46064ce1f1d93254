/* .NET Core 3.1 and later: how it is recognised, and how it spells its names. */
#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "runtime/binary.h"
#include "runtime/dotnet/dotnet.h"
#include "runtime/dotnet/precode.h"
#include "runtime/dotnet/prologue.h"
#include "runtime/names/signature.h"
#include "runtime/process/advice.h"
#include "runtime/process/logs.h"

/* A single-file program has no libcoreclr, but its code lies in this memory. */
static bool is_file(const char *path)
{
    return binary_is_named(path, "libcoreclr") || binary_is_named(path, "memfd:doublemapper");
}

static bool is_launcher(const char *path)
{
    char *settings = xformat("%s.runtimeconfig.json", path);
    bool is_app = access(settings, F_OK) == 0;
    free(settings);
    return is_app || strcmp(path_leaf(path), "dotnet") == 0;
}

static enum file_role role_of_file(const char *path)
{
    const char *leaf = path_leaf(path);
    if (starts_with(leaf, "libcoreclr.") || starts_with(leaf, "libclr"))
        return FILE_NATIVE;
    return strcasestr(leaf, ".dll") || starts_with(leaf, "memfd:doublemapper") ? FILE_COMPILED
                                                                               : FILE_FOREIGN;
}

/* "RETURN [Assembly] Scope::Method(PARAMETERS)[Tier]" */
static bool spells(const char *name)
{
    const char *assembly_end = strstr(name, "] ");
    return assembly_end && strstr(name, " [") && strstr(assembly_end, "::");
}

static bool without_tier(struct buf *out, const char *name)
{
    const char *mark = strrchr(name, '[');
    if (!mark || mark == name || mark[-1] != ')' || !isupper((u8)mark[1]) ||
        strchr(mark, ']') != name + strlen(name) - 1)
        return false;
    buf_add(out, name, mark - name);
    return true;
}

static bool shorten(const char *name, struct short_name *parts)
{
    const char *start = signature_shorten(name, &parts->function);
    if (!start)
        return false;
    const char *open = memrchr(name, '[', start - name);
    if (open && start[-2] == ']')
        buf_add(&parts->file, open + 1, start - open - 3);
    return true;
}

static bool is_dynamic_method(const char *name)
{
    return strstr(name, "dynamicClass::");
}

static bool is_room_for_stubs(const char *name)
{
    return starts_with(name, "stub");
}

static const struct runtime_logs logs = {
    .unbuffered = true,
    .is_transient = is_dynamic_method,
    .is_block = is_room_for_stubs,
    .each_unlisted = precode_each,
    .companion_prefix = "perfinfo-",
};

#define SETTINGS "DOTNET_PerfMapEnabled=1 and DOTNET_PerfMapStubGranularity=2"
#define ON_SAFE_VERSIONS " (a perf map can hang .NET 10 before 10.0.12)"
#define BY_EVENTS "record with 'collect start --wake', which takes the names from its events"

static const struct jit_advice advice[] = {
    {OBSTACLE_TOO_OLD, "jit-too-old", "before .NET 8 its perf map cannot be switched on",
     BY_EVENTS "; or start it with COMPlus_PerfMapEnabled=1"},
    {OBSTACLE_UNSAFE, "jit-unsafe", "a perf map is not known to be harmless to this version",
     BY_EVENTS},
    {OBSTACLE_UNLISTED, "jit-gaps", "its events leave out stubs",
     "run it on .NET 8, 9, or 10.0.12 or later, whose perf map lists them"},
    {OBSTACLE_DISABLED, "jit-disabled", "its diagnostics are switched off",
     "start it without DOTNET_EnableDiagnostics=0, or with " SETTINGS ON_SAFE_VERSIONS},
    {OBSTACLE_GAPS, "jit-gaps", "its log lacks code that it ran",
     "start it with " SETTINGS ON_SAFE_VERSIONS ", or with no such setting and record with --wake"},
    {0},
};

static const struct lock_rule locks[] = {
    {.pattern = "AwareLock::Enter*", .kind = LOCK_OWN_WORD},
    {.pattern = "*System.Threading.Monitor::*Enter*", .kind = LOCK_OWN_WORD},
    {.pattern = "*System.Threading.Lock::*Enter*", .kind = LOCK_OWN_WORD},
    {.pattern = "*System.Threading.ReaderWriterLockSlim::*Enter*", .kind = LOCK_OWN_WORD},
    /* What else the library asks of the runtime is no lock, but its caller may be one. */
    {.pattern = "*[[]System.*] System.*::*", .kind = LOCK_UNKNOWN},
    {0},
};

const struct runtime runtime_dotnet = {
    .name = "dotnet",
    .language = ".NET",
    .exports = (const char *const[]){"coreclr_initialize", "DotNetRuntimeInfo", NULL},
    .is_file = is_file,
    .is_launcher = is_launcher,
    .role_of_file = role_of_file,
    .program_holds_code = true,
    .prepare_launch = dotnet_prepare_launch,
    .inspect = dotnet_inspect,
    .waker = &dotnet_waker,
    .logs = &logs,
    .side_maps = &dotnet_crossgen_maps,
    .walk = &dotnet_prologue_hook,
    .locks = locks,
    .sample_allocations = dotnet_sample_allocations,
    .roots = (const char *const[]){"*::Main(*", "*::<Main>$(*",
                                   "*System.Threading.Thread::StartCallback(*", NULL},
    .spells = spells,
    .without_tier = without_tier,
    .shorten = shorten,
    .perfview_module = "dotnet.map",
    .names_fix = "record with 'collect start --wake', or start it with " SETTINGS ON_SAFE_VERSIONS,
    .debug_files_fix = "fetch the runtime's debug files with 'dotnet symbol --symbols -o DIR "
                       "PATH/lib*.so', and give them to 'collect view --symbols DIR'",
    .advice = advice,
};
