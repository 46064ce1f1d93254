#include "record/memory/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/maps.h"
#include "record/bpf/machine.h"
#include "record/bpf/refusal.h"
#include "record/memory/uprobes.h"
#include "record/pmu/host.h"

enum {
    TRIAL_CALLS = 500,
};

static const _Alignas(8) u8 object_bytes[] = {
#include "heap_bpf.h"
};

static const struct heap_settings settings = {
    .regs_size = PT_REGS_WORDS * sizeof(u64),
    .sp = PT_REGS_SP,
#ifdef __aarch64__
    .arguments = {0, 1, 2, 3},
    .result = 0,
    .pc = 32,
    .link = 30,
#else
    .arguments = {14, 13, 12, 11},
    .result = 10,
    .pc = 16,
#endif
};

static int map_fd(const struct heap_program *program, const char *name)
{
    return bpf_object__find_map_fd_by_name(program->object, name);
}

static int load(struct heap_program *program, const cpu_set_t *cpus, bool as_sets)
{
    bpf_object__close(program->object);
    struct bpf_object *object = scripts_open_object(object_bytes, sizeof object_bytes, cpus);
    if (!(program->object = object))
        return -errno;
    struct bpf_program *part = bpf_object__find_program_by_name(object, "on_probe");
    if (as_sets)
        bpf_program__set_expected_attach_type(part, (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "blocks"), program->blocks_most);
    int status = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
                                            &settings, sizeof settings);
    if (status == 0)
        status = bpf_object__load(object);
    program->fd = bpf_program__fd(part);
    program->as_sets = status == 0 && as_sets && uprobes_come_in_sets(program->fd);
    return status;
}

static int open_maps(struct heap_program *program)
{
    void *controls = mmap(NULL, sizeof *program->controls, PROT_READ | PROT_WRITE, MAP_SHARED,
                          map_fd(program, ".data"), 0);
    if (controls == MAP_FAILED)
        return -errno;
    program->controls = controls;
    program->ring_fd = map_fd(program, "ring");
    program->ring = ring_buffer__new(program->ring_fd, program->take, program->context, NULL);
    return program->ring ? 0 : -errno;
}

static void free_nothing(void *block)
{
    __asm__ volatile("" : : "r"(block));
}

/* A probe costs from under a microsecond to ten, by the CPU, the kernel and the hypervisor. This
 * also shows whether one may be attached at all. */
static int time_a_hit(struct heap_program *program)
{
    void (*volatile function)(void *) = free_nothing;
    struct proc_maps maps = {0};
    struct links links = {0};
    proc_maps(getpid(), &maps);
    const struct proc_mapping *code = proc_maps_find(&maps, (uintptr_t)function);
    struct probe probe = {code ? (uintptr_t)function - code->start + code->offset : 0, ROLE_FREE};
    struct allocator own = {open("/proc/self/exe", O_RDONLY | O_CLOEXEC), &probe, 1, 1};
    int status =
        code ? uprobes_attach(program->fd, program->as_sets, &own, getpid(), &links) : -ENOENT;
    function(NULL);
    u64 before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < TRIAL_CALLS; i++)
        function(NULL);
    program->hit_ns = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before) / TRIAL_CALLS;
    links_close_later(&links);
    close(own.fd);
    proc_maps_free(&maps);
    return status == 0 && !heap_program_hits(program) ? -EOPNOTSUPP : status;
}

const char *heap_program_load(struct heap_program *program, const cpu_set_t *cpus,
                              struct error *why)
{
    const char *code = offcpurec_foresee_refusal(why);
    if (code)
        return code;
    int status = load(program, cpus, true);
    if (!program->as_sets)
        status = load(program, cpus, false);
    if (status == 0)
        status = open_maps(program);
    if (status == 0)
        program->scripts = script_tables_new(program->object, cpus);
    if (status == -EPERM)
        return offcpurec_explain_refusal(-status, why);
    if (status == 0 && (status = time_a_hit(program)) == 0)
        return NULL;
    fail(why, -status, "the kernel refused a uprobe: %s", strerror(-status));
    if (status == -EACCES || status == -EPERM) {
        host_fix_capability(why, "SYS_ADMIN", NULL);
        return "denied";
    }
    error_fix(why, "it takes Linux 5.15 or later, built with CONFIG_UPROBE_EVENTS");
    return "unsupported";
}

void heap_program_read(struct heap_program *program)
{
    ring_buffer__consume(program->ring);
}

u64 heap_program_hits(const struct heap_program *program)
{
    u64 sum = 0;
    for (size_t i = 0; i < HEAP_COUNTERS; i++)
        sum += __atomic_load_n(&program->controls->hits[i].count, __ATOMIC_RELAXED);
    return sum;
}

u64 heap_program_sweep(struct heap_program *program, const struct map *kept)
{
    int fd = map_fd(program, "blocks");
    struct heap_key key, next;
    u64 left = 0;
    /* The walk begins anew if the target frees the block that it stands on. */
    bool more = bpf_map_get_next_key(fd, NULL, &next) == 0;
    for (u64 steps = 0; more && steps < program->blocks_most; steps++) {
        key = next;
        more = bpf_map_get_next_key(fd, &key, &next) == 0;
        if (map_find(kept, key.pid))
            left++;
        else
            bpf_map_delete_elem(fd, &key);
    }
    return left;
}

void heap_program_forget_calls(struct heap_program *program)
{
    int fd = map_fd(program, "calls");
    for (u64 thread; bpf_map_get_next_key(fd, NULL, &thread) == 0;)
        if (bpf_map_delete_elem(fd, &thread) < 0)
            break;
}

void heap_program_free(struct heap_program *program)
{
    script_tables_free(program->scripts);
    ring_buffer__free(program->ring);
    if (program->controls)
        munmap(program->controls, sizeof *program->controls);
    bpf_object__close(program->object);
}
