#include "jitlog/runtime.h"

#include <ctype.h>

#include "base/text.h"

static const struct {
    const char *name;
    const char *fix;
} runtimes[] = {
    [JIT_NONE] = {"none", ""},
    [JIT_DOTNET] = {"dotnet", "record with 'collect start --wake', or start it with "
                              "DOTNET_PerfMapEnabled=1 and DOTNET_PerfMapStubGranularity=2 "
                              "(COMPlus_PerfMapEnabled=1 before .NET 8)"},
    [JIT_JAVA] = {"java", "record with 'collect start --wake', or run 'jcmd PID Compiler.perfmap' "
                          "before the recording ends"},
    [JIT_NODE] = {"node", "start it with "
                          "NODE_OPTIONS='--perf-basic-prof --interpreted-frames-native-stack'"},
    [JIT_PYTHON] = {"python", "start it with PYTHONPERFSUPPORT=1, on Python 3.12 or later"},
    [JIT_OTHER] = {"jit", "switch on its perf map or jitdump output"},
};

const char *jit_runtime_name(enum jit_runtime runtime)
{
    return runtimes[runtime].name;
}

const char *jit_runtime_fix(enum jit_runtime runtime)
{
    return runtimes[runtime].fix;
}

/* Whether `leaf` is `stem`, with at most a version, a library suffix or " (deleted)" after it. */
static bool is_file(const char *leaf, const char *stem)
{
    if (!starts_with(leaf, stem))
        return false;
    const char *rest = leaf + strlen(stem);
    return !*rest || isdigit((u8)*rest) || starts_with(rest, ".so") || starts_with(rest, " (");
}

enum jit_runtime jit_runtime_of_file(const char *path)
{
    const char *leaf = path_leaf(path);
    /* A single-file .NET program has no libcoreclr. */
    if (is_file(leaf, "libcoreclr") || is_file(leaf, "memfd:doublemapper"))
        return JIT_DOTNET;
    if (is_file(leaf, "libjvm"))
        return JIT_JAVA;
    if (is_file(leaf, "node") || is_file(leaf, "nodejs") || is_file(leaf, "libnode"))
        return JIT_NODE;
    if (is_file(leaf, "python") || is_file(leaf, "libpython"))
        return JIT_PYTHON;
    return JIT_NONE;
}

/* The length of a V8 tag such as "JS:" that a tier mark may follow, or 0. */
static size_t v8_tag_size(const char *name)
{
    static const char *const tags[] = {
        "JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:",
    };
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (starts_with(name, tags[i]))
            return strlen(tags[i]);
    return 0;
}

enum jit_runtime jit_runtime_of_symbol(const char *name)
{
    if (starts_with(name, "py::"))
        return JIT_PYTHON;
    if (v8_tag_size(name))
        return JIT_NODE;
    const char *assembly_end = strstr(name, "] ");
    if (assembly_end && strstr(name, " [") && strstr(assembly_end, "::"))
        return JIT_DOTNET;
    return JIT_OTHER;
}

char *jit_image_path(enum jit_runtime runtime, s32 pid, const struct build_id *id)
{
    /* perf takes two mappings of one path for one file, whatever their build-ids. */
    char hex[BUILD_ID_HEX_SIZE];
    return xformat("/jit/%.16s/%s-%d.jit", build_id_hex(id, hex), runtimes[runtime].name, pid);
}

enum jit_runtime jit_image_runtime(const char *path)
{
    if (!starts_with(path, "/jit/") || !ends_with(path, ".jit"))
        return JIT_NONE;
    for (enum jit_runtime runtime = JIT_DOTNET; runtime < JIT_OTHER; runtime++)
        if (starts_with(path_leaf(path), runtimes[runtime].name))
            return runtime;
    return JIT_OTHER;
}

void jit_name_without_tier(struct buf *out, const char *name)
{
    size_t tag = v8_tag_size(name);
    if (tag) {
        buf_add(out, name, tag);
        name += tag;
        if (*name && strchr("*~^+", *name))
            name += name[1] == '\'' ? 2 : 1;
        buf_puts(out, name);
        return;
    }
    const char *mark = strrchr(name, '[');
    bool marked = mark && mark > name && mark[-1] == ')' && isupper((u8)mark[1]) &&
                  strchr(mark, ']') == name + strlen(name) - 1;
    buf_add(out, name, marked ? (size_t)(mark - name) : strlen(name));
}
