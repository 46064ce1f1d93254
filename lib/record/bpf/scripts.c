#include "record/bpf/scripts.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "record/bpf/scripts_protocol.h"
#include "runtime/script/copier.h"

enum {
    TASK_SIZE_MAX = 24 << 10
};

/* No interpreter starts faster, and many other programs have ended by then. */
#define START_TIME (2 * NS_PER_MS)

struct script_tables {
    struct script_copier *copier;
    int controls_fd;
    int tables_fd;
    struct script_controls controls;
    u64 tests[SCRIPT_TABLES_MAX]; /* a digest of each table's */
    struct map remapped;          /* by pid: since when */
};

static int log_on_request(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level != LIBBPF_DEBUG && getenv("PERFPIPE_BPF_LOG") ? vfprintf(stderr, format, arguments)
                                                               : 0;
}

struct bpf_object *scripts_open_object(const void *bytes, size_t size, const cpu_set_t *cpus)
{
    libbpf_set_strict_mode(LIBBPF_STRICT_ALL);
    libbpf_set_print(log_on_request);
    struct bpf_object *object = bpf_object__open_mem(bytes, size, NULL);
    if (!object)
        return NULL;
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "script_places"), CPU_SETSIZE);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "script_scratch"),
                             (u32)CPU_COUNT(cpus));
    return object;
}

static u64 own_thread_pointer(void)
{
#ifdef __x86_64__
    return (uintptr_t)pthread_self(); /* the builtin came late to this machine's compilers */
#else
    return (uintptr_t)__builtin_thread_pointer();
#endif
}

/* Where the kernel keeps a thread's FS base or TPIDR_EL0; or a negative errno. */
static int find_pointer_offset(const struct bpf_object *object)
{
    int program = bpf_program__fd(bpf_object__find_program_by_name(object, "script_probe"));
    usleep(1); /* arm64 saves the register only as a thread leaves its CPU */
    for (u64 from = 8; from < TASK_SIZE_MAX; from += SCRIPT_PROBE_WORDS * sizeof(u64)) {
        u64 arguments[] = {from, own_thread_pointer()};
        LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof arguments);
        int status = bpf_prog_test_run_opts(program, &run);
        if (status < 0 || run.retval)
            return status < 0 ? status : (int)run.retval;
    }
    return -ENOTSUP;
}

struct script_tables *script_tables_new(struct bpf_object *object, const cpu_set_t *cpus)
{
    int offset = find_pointer_offset(object);
    if (offset < 0) {
        errno = -offset;
        return NULL;
    }
    int places = bpf_object__find_map_fd_by_name(object, "script_places");
    for (u32 cpu = 0, place = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus))
            bpf_map_update_elem(places, &cpu, &(u32){++place}, BPF_ANY);
    struct script_tables *tables = xcalloc(1, sizeof *tables);
    tables->copier = script_copier_new();
    tables->controls_fd = bpf_object__find_map_fd_by_name(object, "script_controls");
    tables->tables_fd = bpf_object__find_map_fd_by_name(object, "script_tables");
    tables->controls.pointer_offset = (u32)offset;
    return tables;
}

void script_tables_free(struct script_tables *tables)
{
    if (!tables)
        return;
    script_copier_free(tables->copier);
    map_free(&tables->remapped);
    free(tables);
}

/* When all places are taken the oldest table goes, and comes back at its process's next sample. */
static void publish(struct script_tables *tables, const struct script_table *table)
{
    struct script_controls *controls = &tables->controls;
    u64 test = table->test_at[0] * GOLDEN_RATIO ^ table->test_value[0] ^ table->root << 17;
    for (u32 i = 0; i < controls->table_count; i++)
        if (tables->tests[i] == test)
            return;
    u32 index = controls->generation++ % SCRIPT_TABLES_MAX;
    tables->tests[index] = test;
    controls->table_count = MAX(controls->table_count, index + 1);
    bpf_map_update_elem(tables->tables_fd, &index, table, BPF_ANY);
    bpf_map_update_elem(tables->controls_fd, &(u32){0}, controls, BPF_ANY);
}

void script_tables_see(struct script_tables *tables, pid_t pid)
{
    const struct script_table *table = tables ? script_copier_table(tables->copier, pid) : NULL;
    if (table)
        publish(tables, table);
}

void script_tables_remapped(struct script_tables *tables, pid_t pid)
{
    if (!tables)
        return;
    script_copier_remapped(tables->copier, pid);
    struct map_slot *slot = map_put(&tables->remapped, (u32)pid);
    slot->number = slot->number ? slot->number : monotonic_ns();
}

void script_tables_review(struct script_tables *tables)
{
    if (!tables || !tables->remapped.count)
        return;
    u64 now = monotonic_ns();
    struct map unsettled = {0};
    MAP_EACH(slot, &tables->remapped)
    {
        bool is_due = now - slot->number >= START_TIME;
        if (is_due)
            script_tables_see(tables, (pid_t)slot->key);
        if (!is_due || script_copier_is_searching(tables->copier, (pid_t)slot->key))
            map_put(&unsettled, slot->key)->number = slot->number;
    }
    map_free(&tables->remapped);
    tables->remapped = unsettled;
}

void script_tables_forget(struct script_tables *tables, pid_t pid)
{
    if (!tables)
        return;
    script_copier_forget(tables->copier, pid);
    map_remove(&tables->remapped, (u32)pid);
}
