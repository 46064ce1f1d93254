#include "record/bpf/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "record/bpf/machine.h"
#include "record/bpf/refusal.h"
#include "record/bpf/scripts.h"
#include "record/pmu/access.h"

enum {
    PROGRAMS_MAX = 12,
    LISTING_MAX = 1 << 30,
};

static const _Alignas(8) u8 object_bytes[] = {
#include "waits_bpf.h"
};

struct program {
    const struct target *target;
    const struct program_reader *reader;
    struct bpf_object *object;
    struct bpf_link *links[PROGRAMS_MAX];
    size_t link_count;
    int iterator_link;
    struct ring_buffer *ring;
    struct wait_controls *controls;
    struct script_tables *scripts;
    bool has_members;
    struct wait_thread thread;
};

static int map_fd(const struct program *program, const char *name)
{
    return bpf_object__find_map_fd_by_name(program->object, name);
}

static int take_message(void *context, void *data, size_t size)
{
    const struct program *program = context;
    const struct wait_shot *shot = data;
    size_t fixed = offsetof(struct wait_shot, stack);
    if (size >= fixed && (size_t)shot->stack_size + shot->script_size <= size - fixed)
        program->reader->shot(program->reader->context, shot);
    return 0;
}

static bool is_one_group(const struct target *target)
{
    return target->kind == TARGET_CGROUP && target->cgroup_unified && !target->next;
}

static void choose_parts(struct bpf_object *object, bool locks)
{
    struct bpf_program *part;
    bpf_object__for_each_program(part, object)
    {
        const char *name = bpf_program__name(part);
        if (locks ? strcmp(name, "on_wakeup") == 0 : starts_with(name, "lock_"))
            bpf_program__set_autoload(part, false);
    }
}

static int load(struct program *program, bool snapshots, bool locks)
{
    const struct target *target = program->target;
    struct wait_settings settings = {
        .everyone = target->kind == TARGET_ALL,
        .by_cgroup = is_one_group(target),
        .no_children = target_is_tree(target) && target->no_children,
        .snapshots = snapshots,
        .regs_size = PT_REGS_WORDS * sizeof(u64),
        .sp_index = PT_REGS_SP,
        .fp_index = PT_REGS_FP,
        .locks = locks,
        .futex_call = SYS_futex,
        .call_indexes = {PT_REGS_CALL, PT_REGS_ARGUMENT_1, PT_REGS_ARGUMENT_2},
    };
    cpu_set_t cpus;
    pmu_target_cpus(target, &cpus);
    program->object = scripts_open_object(object_bytes, sizeof object_bytes, &cpus);
    if (!program->object)
        return -errno;
    choose_parts(program->object, locks);
    int status = bpf_map__set_initial_value(
        bpf_object__find_map_by_name(program->object, ".rodata"), &settings, sizeof settings);
    if (status == 0)
        status = bpf_object__load(program->object);
    if (status == 0 && snapshots)
        program->scripts = script_tables_new(program->object, &cpus);
    return status;
}

static int set_cgroup(const struct program *program)
{
    if (!is_one_group(program->target))
        return 0;
    int fd = open(program->target->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int status = bpf_map_update_elem(map_fd(program, "cgroup"), &(u32){0}, &fd, BPF_ANY);
    close(fd);
    return status;
}

static int attach(struct program *program)
{
    void *controls = mmap(NULL, sizeof *program->controls, PROT_READ | PROT_WRITE, MAP_SHARED,
                          map_fd(program, ".data"), 0);
    if (controls == MAP_FAILED)
        return -errno;
    program->controls = controls;
    program->ring = ring_buffer__new(map_fd(program, "ring"), take_message, program, NULL);
    if (!program->ring)
        return -errno;
    struct bpf_program *part;
    bpf_object__for_each_program(part, program->object)
    {
        if (bpf_program__type(part) != BPF_PROG_TYPE_TRACING)
            continue;
        if (!bpf_program__autoload(part))
            continue;
        struct bpf_link *link = bpf_program__attach(part);
        if (!link)
            return -errno;
        program->links[program->link_count++] = link;
        if (bpf_program__expected_attach_type(part) == BPF_TRACE_ITER)
            program->iterator_link = bpf_link__fd(link);
    }
    return set_cgroup(program);
}

struct program *program_load(const struct target *target, bool snapshots, bool locks,
                             const struct program_reader *reader, const char **code,
                             struct error *err)
{
    *code = offcpurec_foresee_refusal(err);
    if (*code)
        return NULL;
    struct program *program = xcalloc(1, sizeof *program);
    program->target = target;
    program->reader = reader;
    int status = load(program, snapshots, locks);
    if (status == 0)
        status = attach(program);
    if (status == 0)
        return program;
    *code = offcpurec_explain_refusal(-status, err);
    program_free(program);
    return NULL;
}

void program_free(struct program *program)
{
    if (!program)
        return;
    while (program->link_count)
        bpf_link__destroy(program->links[--program->link_count]);
    ring_buffer__free(program->ring);
    if (program->controls)
        munmap(program->controls, sizeof *program->controls);
    script_tables_free(program->scripts);
    bpf_object__close(program->object);
    free(program);
}

int program_fd(const struct program *program)
{
    return map_fd(program, "ring");
}

struct wait_controls *program_controls(struct program *program)
{
    return program->controls;
}

struct script_tables *program_scripts(struct program *program)
{
    return program->scripts;
}

void program_read_ring(struct program *program)
{
    ring_buffer__consume(program->ring);
}

/* The program adds the children of members itself, but cannot see one join from outside. */
static void add_members(struct program *program)
{
    const struct target *target = program->target;
    if (target->kind == TARGET_ALL || (!target_may_be_joined(target) && program->has_members))
        return;
    struct pids pids = {0};
    target_members(target, &pids);
    for (size_t i = 0; i < pids.count; i++)
        bpf_map_update_elem(map_fd(program, "members"), &pids.items[i], &(u8){1}, BPF_ANY);
    pids_free(&pids);
    program->has_members = true;
}

int program_list_open(struct program *program, struct error *err)
{
    add_members(program);
    struct buf listing = {0};
    int fd = bpf_iter_create(program->iterator_link), status = fd;
    /* The kernel pauses after a million tasks that wrote nothing. */
    while (fd >= 0 && (status = read_fd(fd, LISTING_MAX, &listing)) == -EAGAIN)
        continue;
    if (fd >= 0)
        close(fd);
    struct wait_head head;
    for (size_t at = 0; at + sizeof head <= listing.size; at += sizeof head) {
        memcpy(&head, listing.data + at, sizeof head);
        program->reader->open(program->reader->context, &head);
    }
    buf_free(&listing);
    return status < 0 ? fail(err, -status, "cannot list threads: %s", strerror(-status)) : 0;
}

void program_read_sites(struct program *program)
{
    /* From here on the program adds to other keys, so these can be read and deleted in peace. */
    u64 parity = __atomic_fetch_add(&program->controls->epoch, 1, __ATOMIC_SEQ_CST) & 1;
    int fd = map_fd(program, "sites");
    u64 *keys = NULL, key = 0;
    size_t count = 0, capacity = 0;
    for (const u64 *previous = NULL; bpf_map_get_next_key(fd, previous, &key) == 0;
         previous = &key) {
        GROW(keys, capacity, count + 1);
        keys[count] = key;
        count += (key & 1) == parity;
    }
    program_read_ring(program);
    for (size_t i = 0; i < count; i++) {
        struct wait_site site;
        if (bpf_map_lookup_elem(fd, &keys[i], &site) == 0 && bpf_map_delete_elem(fd, &keys[i]) == 0)
            program->reader->site(program->reader->context, keys[i], &site);
    }
    free(keys);
}

const struct wait_thread *program_thread(struct program *program, const struct wait_head *head)
{
    int fd = map_fd(program, "threads");
    /* The kernel copies from the front, so only a second look shows that the first was whole. */
    for (int look = 0; look < 2; look++) {
        static struct wait_thread again;
        struct wait_thread *into = look ? &again : &program->thread;
        if (bpf_map_lookup_elem(fd, &head->key, into) < 0 || into->since != head->begin)
            return NULL;
    }
    return &program->thread;
}
