#include "jitproc/hotspot.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "jitproc/peer.h"
#include "procfs/root.h"

enum {
    FIRST_WITH_PERF_MAP = 16,
    FILE_LIMIT = 4 << 20,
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

static void append_file(pid_t pid, const char *path, struct buf *out)
{
    char *folder = path[0] == '/' ? NULL : proc_link(pid, "cwd");
    char *whole = xformat("%s/%s", folder ? folder : "", path);
    int fd = proc_open_file(pid, whole, NULL);
    if (fd >= 0) {
        read_fd(fd, FILE_LIMIT, out);
        close(fd);
    }
    free(whole);
    free(folder);
}

/* Appends the words of `text`, and those of the files of options that they name. */
static void add_options(pid_t pid, const char *text, struct buf *options)
{
    static const char *const includes[] = {"@", "-XX:Flags=", "-XX:VMOptionsFile="};
    char *copy = xstrdup(text ? text : "");
    char *rest = copy;
    for (const char *word; (word = strsep(&rest, " \t\n\"'"));) {
        buf_printf(options, " %s ", word);
        for (size_t i = 0; i < COUNT_OF(includes); i++)
            if (starts_with(word, includes[i]) && options->size < FILE_LIMIT)
                append_file(pid, word + strlen(includes[i]), options);
    }
    free(copy);
}

/* The options in the order in which the JVM takes them. */
static void gather_options(pid_t pid, struct buf *environment, struct buf *options)
{
    add_options(pid, peer_getenv(environment, "JAVA_TOOL_OPTIONS"), options);
    add_options(pid, peer_getenv(environment, "JDK_JAVA_OPTIONS"), options);
    struct buf command = {0};
    proc_read(pid, "cmdline", &command);
    const char *word = buf_cstr(&command);
    for (const char *end = word + command.size; word < end; word += strlen(word) + 1)
        add_options(pid, word, options);
    buf_free(&command);
    add_options(pid, peer_getenv(environment, "_JAVA_OPTIONS"), options);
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

/* From "1.8.0_402" or "17.0.15"; 0 if unknown. */
static long major_version(const char *text)
{
    return text ? strtol(text + (starts_with(text, "1.") ? 2 : 0), NULL, 10) : 0;
}

static long release_version(pid_t pid, const char *library)
{
    static const char key[] = "JAVA_VERSION=\"";
    struct buf text = {0};
    char *path = xformat("%.*s../../release", (int)(path_leaf(library) - library), library);
    append_file(pid, path, &text);
    const char *line = strstr(buf_cstr(&text), key);
    long major = major_version(line ? line + strlen(key) : NULL);
    buf_free(&text);
    free(path);
    return major;
}

/* A program that embeds a JVM passes it options that we cannot see. */
static bool runs_java_launcher(const struct proc_maps *maps)
{
    for (size_t i = 0; i < maps->count; i++)
        if (starts_with(path_leaf(maps->items[i].path), "libjli.so"))
            return true;
    return false;
}

void hotspot_inspect(struct jit_process *process, const struct proc_maps *maps,
                     struct buf *environment)
{
    struct buf counters = {0};
    const char *library = "";
    bool is_openj9 = false;
    for (size_t i = 0; i < maps->count; i++) {
        const char *path = maps->items[i].path;
        if (jit_runtime_of_file(path) == JIT_JAVA)
            library = path;
        is_openj9 |= starts_with(path_leaf(path), "libj9vm");
        if (strstr(path, "/hsperfdata_") && !counters.size &&
            strtol(path_leaf(path), NULL, 10) == process->status.inner_pid)
            append_file(process->pid, path, &counters);
    }
    /* The JVM's own account of its options comes first, because it may be cut short. */
    struct buf options = {0};
    add_options(process->pid, hotspot_counter(&counters, "java.rt.vmFlags"), &options);
    add_options(process->pid, hotspot_counter(&counters, "java.rt.vmArgs"), &options);
    gather_options(process->pid, environment, &options);
    const char *abilities = hotspot_counter(&counters, "sun.rt.jvmCapabilities");
    long major = major_version(hotspot_counter(&counters, "java.property.java.vm.version"));
    if (!major)
        major = release_version(process->pid, library);

    if (major && major < FIRST_WITH_PERF_MAP)
        process->obstacle = OBSTACLE_TOO_OLD;
    else if (abilities ? *abilities != '1' : flag_is_on(&options, "DisableAttachMechanism"))
        process->obstacle = OBSTACLE_DISABLED;
    else if (is_openj9 || (!abilities && !runs_java_launcher(maps)))
        process->obstacle = OBSTACLE_UNSURE;
    process->lacks_frame_pointers = !is_openj9 && !flag_is_on(&options, "PreserveFramePointer");
    process->starting = !(process->status.sig_caught & PROC_SIGNAL_BIT(SIGQUIT)) ||
                        !jit_has_thread(process->pid, "Signal Dispatch");
    buf_free(&options);
    buf_free(&counters);
}
