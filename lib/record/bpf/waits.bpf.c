/* Times each wait of the target's threads, from the switch that blocks one to its wake-up.
 *
 * A thread's memory can be read only while it is current, and so before the wait's length is known.
 * Its stack is therefore copied at every block, which is cheap, and leaves the kernel only if the
 * wait proves long. Short waits are summed by site, and a site's stack is sent once. */
#include "record/bpf/kernel.bpf.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define SCRIPT_HASHES
#include "record/bpf/protocol.h"
#include "record/bpf/scripts.bpf.h"

enum {
    PAGE = 4096,
    RING_SIZE = 8 << 20,
    OLD_KERNEL_STACK_SIZE = 16384,
    SITE_WORDS = 128,
    SITES_A_THREAD = 32,
    BUSY_SITE = 64,
    STACK_REACH = 8 << 20,
    /* Sets of futex operations. */
    FUTEX_WAITS = 1 << 0 | 1 << 6 | 1 << 9 | 1 << 11 | 1 << 13,
    FUTEX_WAKES = 1 << 1 | 1 << 3 | 1 << 4 | 1 << 5 | 1 << 7 | 1 << 10,
};

/* The kernel lends its tracing helpers only to programs under a licence that is compatible. */
char licence[] SEC("license") = "Dual MIT/GPL";

const volatile struct wait_settings settings = {0};
struct wait_controls controls SEC(".data") = {0};

static struct wait_thread blank;
static void *own_namespace;
static __u32 own_level;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 65536);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, __u64); /* the task's address, which an exec does not change */
    __type(value, struct wait_thread);
} threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, struct wait_site);
} sites SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 32768);
    __type(key, __s32);
    __type(value, __u8);
} members SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} cgroup SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_SIZE);
} ring SEC(".maps");

static __always_inline struct upid *upid_at(struct pid *pid, __u32 level)
{
    return (void *)pid + bpf_core_field_offset(pid->numbers) +
           level * (__u64)bpf_core_type_size(struct upid);
}

/* The thread's id in offcpurec's pid namespace, or 0 if it has none there. */
static __always_inline __s32 tid_of(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (!pid || !own_namespace || BPF_CORE_READ(pid, level) < own_level)
        return 0;
    struct upid *upid = upid_at(pid, own_level);
    return BPF_CORE_READ(upid, ns) == own_namespace ? BPF_CORE_READ(upid, nr) : 0;
}

static __always_inline __s32 pid_of(struct task_struct *task)
{
    return tid_of(BPF_CORE_READ(task, group_leader));
}

static __always_inline int is_member(__s32 pid)
{
    return pid && (settings.everyone || bpf_map_lookup_elem(&members, &pid));
}

static __always_inline int is_blocked(struct task_struct *task)
{
    if (bpf_core_field_exists(task->__state))
        return BPF_CORE_READ(task, __state) != 0;
    return BPF_CORE_READ((struct task_struct___old *)task, state) != 0;
}

static __always_inline int is_program(struct task_struct *task)
{
    return !(task->flags & (PF_EXITING | PF_KTHREAD));
}

static __always_inline __u64 *registers_of(struct task_struct *task)
{
    if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs))
        return (void *)bpf_task_pt_regs(task);
    return BPF_CORE_READ(task, stack) + OLD_KERNEL_STACK_SIZE - bpf_core_type_size(struct pt_regs);
}

static __always_inline void copy_registers(struct wait_shot *shot, struct task_struct *task)
{
    bpf_probe_read_kernel(shot->regs, settings.regs_size, registers_of(task));
}

/* The futex on which the task is in one of these operations, or 0. The two halves of a word count
 * as one, since glibc's rwlocks and condition variables use both. */
static __always_inline __u64 futex_of(struct task_struct *task, __u32 operations)
{
    __u64 *regs = registers_of(task), call[3];
    for (int i = 0; i < 3; i++)
        bpf_probe_read_kernel(&call[i], sizeof *call, regs + settings.call_indexes[i]);
    return call[0] == settings.futex_call && operations >> (call[2] & 15) & 1 ? call[1] & ~7ULL : 0;
}

/* Page by page, since a read that fails gives nothing. A fault costs more than all the rest, so a
 * page that failed is left alone for a while. */
static __always_inline void copy_stack(struct wait_thread *thread)
{
    struct wait_shot *shot = &thread->shot;
    __u8 *copy = (__u8 *)shot->stack;
    __u64 sp = shot->regs[settings.sp_index];
    __u64 first = PAGE - (sp & (PAGE - 1)), rest = sp & (PAGE - 1);
    if (bpf_probe_read_user(copy, first, (void *)sp))
        return;
    shot->stack_size = first;
    for (int i = 0; i < 2; i++) {
        __u64 page = sp + first + i * PAGE, size = i ? rest : PAGE;
        if (page == thread->hole)
            return;
        if (bpf_probe_read_user(copy + first + i * PAGE, size, (void *)page)) {
            thread->hole = page;
            return;
        }
        shot->stack_size += size;
    }
}

static __always_inline void copy_script(struct wait_thread *thread)
{
    __u32 place = script_place();
    struct script_scratch *scratch = script_entry(&script_scratch, place);
    __u32 room = (WAIT_SCRIPT - __builtin_offsetof(struct script_copy, words)) / 8;
    if (!scratch || !script_copy_frames(place, room))
        return;
    struct wait_shot *shot = &thread->shot;
    __u64 at = shot->stack_size, size = script_copy_size(&scratch->walk.copy);
    if (at > WAIT_SNAPSHOT || size > WAIT_SCRIPT ||
        bpf_probe_read_kernel((__u8 *)shot->stack + at, size, &scratch->walk.copy))
        return;
    shot->script_size = size;
    thread->script_hash = scratch->hash;
}

static __always_inline struct wait_thread *entry_of(__u64 key, struct task_struct *task, __s32 pid)
{
    struct wait_thread *thread = bpf_map_lookup_elem(&threads, &key);
    if (!thread) {
        bpf_map_update_elem(&threads, &key, &blank, BPF_NOEXIST);
        thread = bpf_map_lookup_elem(&threads, &key);
    }
    if (!thread) {
        __sync_fetch_and_add(&controls.lost, 1);
        return NULL;
    }
    thread->shot.head.pid = pid;
    thread->shot.head.tid = tid_of(task);
    return thread;
}

static __always_inline struct wait_thread *thread_of(struct task_struct *task, __s32 pid)
{
    return entry_of((__u64)task, task, pid);
}

/* Of the current task. */
static __always_inline void take_shot(__u64 *arguments, struct wait_thread *thread,
                                      struct task_struct *task)
{
    struct wait_shot *shot = &thread->shot;
    if (thread->epoch != controls.epoch) {
        thread->epoch = controls.epoch;
        thread->sites = thread->hole = 0;
    }
    shot->head.cpu = bpf_get_smp_processor_id();
    shot->head.found_asleep = shot->stack_size = shot->script_size = thread->script_hash = 0;
    copy_registers(shot, task);
    long size = bpf_get_stack(arguments, shot->chain, sizeof shot->chain, BPF_F_USER_STACK);
    shot->chain_length = size > 0 ? (__u64)size / 8 : 0;
    if (settings.snapshots) {
        copy_stack(thread);
        copy_script(thread);
    }
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[1];
    int preempted = (__u8)arguments[0];
    if (preempted || !is_program(task) || !is_blocked(task) ||
        (settings.by_cgroup && bpf_current_task_under_cgroup(&cgroup, 0) != 1))
        return 0;
    __u64 futex = settings.locks ? futex_of(task, FUTEX_WAITS) : 0;
    if (settings.locks && !futex)
        return 0;
    __s32 pid = pid_of(task);
    struct wait_thread *thread =
        (settings.by_cgroup ? pid : is_member(pid)) ? thread_of(task, pid) : NULL;
    if (!thread)
        return 0;

    thread->shot.head.futex = futex;
    thread->shot.head.woken = 0;
    thread->since = bpf_ktime_get_ns();
    take_shot(arguments, thread, task);
    return 0;
}

static __always_inline void take_kernel_chain(struct wait_head *head, struct task_struct *task)
{
    long size = settings.locks ? 0 : bpf_get_task_stack(task, head->kernel, sizeof head->kernel, 0);
    head->kernel_length = size > 0 ? (__u64)size / 8 : 0;
}

static __always_inline int send(struct wait_shot *shot, struct task_struct *task)
{
    __u64 size = (__u64)shot->stack_size + shot->script_size;
    if (size > WAIT_SNAPSHOT + WAIT_SCRIPT)
        return 0;
    take_kernel_chain(&shot->head, task);
    int filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_SIZE / 4;
    return bpf_ringbuf_output(&ring, shot, __builtin_offsetof(struct wait_shot, stack) + size,
                              filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

/* Tells a thread's waits apart without unwinding: by the registers, by the frame pointers if they
 * look real, and by whatever near the top of the stack points into the program's own code. */
static __always_inline __u64 site_hash(const struct wait_shot *shot, struct task_struct *task)
{
    __u64 sp = shot->regs[settings.sp_index];
    __u64 hash = mix(mix(shot->head.tid, sp), shot->chain[0]);
    __u64 frames = shot->regs[settings.fp_index] - sp < STACK_REACH ? shot->chain_length : 0;
    for (__u64 i = 1; i < WAIT_CHAIN && i < frames; i++)
        hash = mix(hash, shot->chain[i]);
    __u64 code = BPF_CORE_READ(task, mm, start_code);
    __u64 code_size = BPF_CORE_READ(task, mm, end_code) - code;
    for (__u64 i = 0; i < SITE_WORDS && i * 8 < shot->stack_size; i++)
        if (shot->stack[i] - code < code_size)
            hash = mix(hash, shot->stack[i]);
    return hash;
}

/* Where a thread waits all the time, one more stack would say nothing new. */
static __always_inline int is_busy(__u64 key)
{
    const struct wait_site *site = bpf_map_lookup_elem(&sites, &key);
    return site && site->count >= BUSY_SITE;
}

static __always_inline void add_to_site(struct wait_thread *thread, struct task_struct *task,
                                        __u64 key)
{
    struct wait_head *head = &thread->shot.head;
    struct wait_site *site = bpf_map_lookup_elem(&sites, &key);
    /* Past so many sites, the next wait's stack stands for all the other new ones. */
    if (!site && thread->sites++ >= SITES_A_THREAD) {
        key = mix(0, head->tid) << 1 | (key & 1);
        site = bpf_map_lookup_elem(&sites, &key);
    }
    if (!site) {
        struct wait_site fresh = {head->begin, 0, head->pid, head->tid, head->cpu, 0, 0};
        bpf_map_update_elem(&sites, &key, &fresh, BPF_NOEXIST);
        site = bpf_map_lookup_elem(&sites, &key);
    }
    if (!site) {
        __sync_fetch_and_add(&controls.lost, 1);
        return;
    }
    site->total += head->end - head->begin;
    site->count++;
    if (!site->described) {
        head->kind = WAIT_SITE;
        head->key = key;
        site->described = send(&thread->shot, task);
    }
}

/* NULL unless the task was waiting. */
static __always_inline struct wait_thread *end_wait(struct task_struct *task)
{
    __u64 key = (__u64)task;
    struct wait_thread *thread = bpf_map_lookup_elem(&threads, &key);
    if (!thread || !thread->since)
        return NULL;
    struct wait_head *head = &thread->shot.head;
    head->kind = WAIT_ENDED;
    head->begin = thread->since;
    head->end = bpf_ktime_get_ns();
    thread->since = 0;
    return thread;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct wait_thread *thread = end_wait(task);
    if (!thread)
        return 0;
    struct wait_head *head = &thread->shot.head;
    if ((__s64)(head->end - head->begin) <= 0)
        return 0;

    /* Part of a wait that the iterator has seen is written already, so it cannot be summed. */
    __u64 length = head->end - head->begin;
    if (thread->shot.head.found_asleep || length >= WAIT_OPEN_NS) {
        if (!send(&thread->shot, task))
            __sync_fetch_and_add(&controls.lost, 1);
        return 0;
    }
    __u64 site =
        mix(site_hash(&thread->shot, task), thread->script_hash) << 1 | (controls.epoch & 1);
    if (length >= WAIT_LONG_NS && controls.credit > 0 && !is_busy(site) &&
        send(&thread->shot, task))
        __sync_fetch_and_add(&controls.credit, -1);
    else
        add_to_site(thread, task, site);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
    __s32 parent = pid_of((void *)arguments[0]), child = pid_of((void *)arguments[1]);
    __u8 yes = 1;
    if (!settings.everyone && !settings.no_children && child && child != parent &&
        is_member(parent) && bpf_map_update_elem(&members, &child, &yes, BPF_ANY))
        __sync_fetch_and_add(&controls.lost, 1);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    __u64 key = (__u64)task;
    bpf_map_delete_elem(&threads, &key);
    key++;
    if (settings.locks)
        bpf_map_delete_elem(&threads, &key);
    __s32 pid = pid_of(task);
    if (pid && BPF_CORE_READ(task, signal, live.counter) == 0)
        bpf_map_delete_elem(&members, &pid);
    return 0;
}

/* The iterator runs in offcpurec's own context. */
static __always_inline void learn_own_namespace(void)
{
    struct task_struct *self = (void *)bpf_get_current_task();
    struct pid *pid = BPF_CORE_READ(self, thread_pid);
    own_level = BPF_CORE_READ(pid, level);
    struct upid *upid = upid_at(pid, own_level);
    own_namespace = BPF_CORE_READ(upid, ns);
}

static __always_inline struct wait_thread *find_asleep(struct task_struct *task)
{
    __u64 futex = settings.locks ? futex_of(task, FUTEX_WAITS) : 0;
    if (settings.locks && !futex)
        return NULL;
    __s32 pid = pid_of(task);
    struct wait_thread *thread = is_member(pid) ? thread_of(task, pid) : NULL;
    if (!thread || thread->since)
        return thread;
    thread->shot.head.found_asleep = 1;
    thread->shot.head.futex = futex;
    copy_registers(&thread->shot, task);
    thread->since = bpf_ktime_get_ns();
    if (!is_blocked(task) && thread->shot.head.found_asleep)
        thread->since = 0;
    return thread;
}

static struct wait_head listed;

/* Lists the waits that are going on, and begins those of threads that were never seen to block. */
SEC("iter/task")
int list_waits(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!own_namespace)
        learn_own_namespace();
    if (!task || !is_program(task) || !is_blocked(task))
        return 0;
    __u64 key = (__u64)task;
    struct wait_thread *thread = bpf_map_lookup_elem(&threads, &key);
    if (!thread)
        thread = find_asleep(task);
    if (!thread)
        return 0;
    listed.end = bpf_ktime_get_ns();
    listed.begin = thread->since;
    if (!listed.begin)
        return 0;
    listed.kind = WAIT_OPEN;
    listed.pid = thread->shot.head.pid;
    listed.tid = thread->shot.head.tid;
    listed.cpu = thread->shot.head.cpu;
    listed.key = key;
    listed.futex = thread->shot.head.futex;
    listed.shift = controls.shift;
    listed.found_asleep = thread->shot.head.found_asleep;
    take_kernel_chain(&listed, task);
    bpf_seq_write(context->meta->seq, &listed, sizeof listed);
    return 0;
}

#include "record/bpf/locks.bpf.h"
