/* A JVM's version and options, from its counters, its files and its command line. */
#include <signal.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "base/text.h"
#include "runtime/jvm/jvm.h"

enum {
    FIRST_WITH_PERF_MAP = 16,
    FILE_LIMIT = 256 << 10,
    PERFDATA_PROLOGUE_SKIP = 20, /* from after the magic to the offset of the first counter */
};

const char *hotspot_counter(const struct buf *data, const char *name)
{
    struct cursor file = cursor_of(data->data, data->size);
    struct cursor prologue = file;
    const void *magic = cursor_take(&prologue, 4);
    if (!magic || memcmp(magic, "\xca\xfe\xc0\xc0", 4) != 0)
        return NULL;
    cursor_take(&prologue, PERFDATA_PROLOGUE_SKIP);
    cursor_take(&file, cursor_u32(&prologue));
    for (;;) {
        struct cursor head = file;
        u32 size = cursor_u32(&head);
        struct cursor label = cursor_slice(&file, size);
        struct cursor value = label;
        cursor_take(&label, cursor_u32(&head));
        cursor_u64(&head); /* its length, type and units */
        cursor_take(&value, cursor_u32(&head));
        const char *found = cursor_string(&label);
        if (!found)
            return NULL;
        if (strcmp(found, name) == 0)
            return cursor_string(&value);
    }
}

/* Appends the words of `text`, and those of the files of options that they name. */
static void add_options(struct gate *gate, const char *text, struct buf *options)
{
    static const char *const includes[] = {"@", "-XX:Flags=", "-XX:VMOptionsFile="};
    char *copy = xstrdup(text ? text : "");
    char *rest = copy;
    for (const char *word; (word = strsep(&rest, " \t\n\"'"));) {
        buf_printf(options, " %s ", word);
        for (size_t i = 0; i < COUNT_OF(includes); i++)
            if (starts_with(word, includes[i]) && options->size < FILE_LIMIT)
                gate_read_file(gate, word + strlen(includes[i]), FILE_LIMIT, options);
    }
    free(copy);
}

/* The options in the order in which the JVM takes them. */
static void gather_options(struct gate *gate, struct inspection *inspection, struct buf *options)
{
    struct buf *environment = &inspection->environment;
    add_options(gate, environment_get(environment, "JAVA_TOOL_OPTIONS"), options);
    add_options(gate, environment_get(environment, "JDK_JAVA_OPTIONS"), options);
    WORDS_EACH(word, &inspection->command)
    {
        add_options(gate, word, options);
    }
    add_options(gate, environment_get(environment, "_JAVA_OPTIONS"), options);
}

/* The last of +NAME and -NAME counts. */
static bool flag_is_on(struct buf *options, const char *name)
{
    bool on = false;
    for (const char *at = buf_cstr(options); (at = strstr(at, name)); at++)
        if (at[-1] == '+' || at[-1] == '-')
            on = at[-1] == '+';
    return on;
}

/* From "1.8" or "17"; 0 if unknown. */
static long major_version(const char *text)
{
    return text ? strtol(text + (starts_with(text, "1.") ? 2 : 0), NULL, 10) : 0;
}

/* With no counters to give its version, the command's name in its library does. */
static bool can_write_map(const struct jit_process *process, const struct inspection *inspection,
                          const struct buf *counters)
{
    /* Not java.vm.version, which is 25 on Java 8. */
    long major =
        major_version(hotspot_counter(counters, "java.property.java.vm.specification.version"));
    char found[BINARY_TEXT_SIZE];
    return major ? major >= FIRST_WITH_PERF_MAP
                 : jit_binary_text(process, inspection, "Compiler.perfmap", found);
}

/* A program that embeds a JVM passes it options that we cannot see. */
static bool runs_java_launcher(const struct proc_maps *maps)
{
    for (size_t i = 0; i < maps->count; i++)
        if (starts_with(path_leaf(maps->items[i].path), "libjli.so"))
            return true;
    return false;
}

void jvm_inspect(struct jit_process *process, struct inspection *inspection)
{
    const struct proc_maps *maps = inspection->maps;
    struct buf counters = {0};
    bool is_openj9 = false;
    for (size_t i = 0; i < maps->count; i++) {
        const char *path = maps->items[i].path;
        is_openj9 |= starts_with(path_leaf(path), "libj9vm");
        if (strstr(path, "/hsperfdata_") && !counters.size &&
            strtol(path_leaf(path), NULL, 10) == process->status.inner_pid)
            gate_read_file(process->gate, path, FILE_LIMIT, &counters);
    }
    /* The JVM's own account of its options comes first, because it may be cut short. */
    struct buf options = {0};
    add_options(process->gate, hotspot_counter(&counters, "java.rt.vmFlags"), &options);
    add_options(process->gate, hotspot_counter(&counters, "java.rt.vmArgs"), &options);
    gather_options(process->gate, inspection, &options);
    const char *abilities = hotspot_counter(&counters, "sun.rt.jvmCapabilities");

    if (!is_openj9 && !can_write_map(process, inspection, &counters))
        process->obstacle = OBSTACLE_TOO_OLD;
    else if (abilities ? *abilities != '1' : flag_is_on(&options, "DisableAttachMechanism"))
        process->obstacle = OBSTACLE_DISABLED;
    else if (is_openj9 || (!abilities && !runs_java_launcher(maps)))
        process->obstacle = OBSTACLE_UNSURE;
    process->lacks_frame_pointers = !is_openj9 && !flag_is_on(&options, "PreserveFramePointer");
    process->starting = !(process->status.sig_caught & PROC_SIGNAL_BIT(SIGQUIT)) ||
                        !jit_has_thread(process->pid, "Signal Dispatch");
    process->logs_by_launch &= !jit_command_has(inspection, "DumpPerfMapAtExit");
    buf_free(&options);
    buf_free(&counters);
}
