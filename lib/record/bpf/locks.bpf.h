/* The part of waits.bpf.c that --locks adds: who ends each wait on a futex.
 *
 * Waits are sampled at the instants that are multiples of 2^controls.shift nanoseconds. A wait that
 * covers one is sent, and so is the release that ended it. A wait lasts until its thread has a CPU
 * again, so the releaser's stack is kept until then, in `threads` under the waiter's key plus one.
 */
#pragma once

/* The futexes on which a sampled wait has timed out. Their next release may wake nobody. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 2048);
    __type(key, __u64);
    __type(value, __u8);
} owed SEC(".maps");

static __always_inline __u64 owed_key(struct task_struct *task, __u64 futex)
{
    return mix(mix(0, (__u64)BPF_CORE_READ(task, mm)), futex);
}

static __always_inline int is_sampled(__u64 begin, __u64 end)
{
    return (begin ^ end) >> (controls.shift & 63) != 0;
}

static __always_inline void send_or_count(struct wait_shot *shot, struct task_struct *task)
{
    if (!send(shot, task))
        __sync_fetch_and_add(&controls.lost, 1);
}

/* By the current task. It is kept for the task `keeper`. */
static __always_inline struct wait_shot *take_release(__u64 *arguments, __u64 keeper, __u64 futex,
                                                      __u64 now)
{
    struct task_struct *self = bpf_get_current_task_btf();
    struct wait_thread *release = entry_of(keeper + 1, self, pid_of(self));
    if (!release)
        return NULL;
    take_shot(arguments, release, self);
    release->shot.head.kind = WAIT_RELEASE;
    release->shot.head.futex = futex;
    release->shot.head.begin = now;
    return &release->shot;
}

SEC("tp_btf/sys_enter")
int lock_on_call(__u64 *arguments)
{
    if (arguments[1] != settings.futex_call)
        return 0;
    struct task_struct *self = bpf_get_current_task_btf();
    __u64 futex = futex_of(self, FUTEX_WAKES), key = owed_key(self, futex);
    if (!futex || !bpf_map_lookup_elem(&owed, &key) || bpf_map_delete_elem(&owed, &key))
        return 0;
    struct wait_shot *release = take_release(arguments, (__u64)self, futex, bpf_ktime_get_ns());
    if (release)
        send_or_count(release, self);
    return 0;
}

SEC("tp_btf/sched_waking")
int lock_on_waking(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    __u64 key = (__u64)task;
    struct wait_thread *thread = bpf_map_lookup_elem(&threads, &key);
    if (!thread || !thread->since || thread->shot.head.woken)
        return 0;
    __u64 now = thread->shot.head.woken = bpf_ktime_get_ns(), futex = thread->shot.head.futex;

    /* A timeout wakes it from whichever task the interrupt finds. */
    struct task_struct *self = bpf_get_current_task_btf();
    if (is_program(self) && BPF_CORE_READ(self, mm) == BPF_CORE_READ(task, mm) &&
        futex_of(self, FUTEX_WAKES) == futex) {
        take_release(arguments, key, futex, now);
    } else if (is_sampled(thread->since, now)) {
        key = owed_key(task, futex);
        bpf_map_update_elem(&owed, &key, &(__u8){1}, BPF_ANY);
    }
    return 0;
}

SEC("tp_btf/sched_switch")
int lock_on_switch(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[2];
    struct wait_thread *thread = end_wait(task);
    if (!thread)
        return 0;
    struct wait_head *head = &thread->shot.head;
    head->shift = controls.shift;
    if (!is_sampled(head->begin, head->end) && !head->found_asleep)
        return 0;
    __u64 key = (__u64)task + 1;
    struct wait_thread *release = bpf_map_lookup_elem(&threads, &key);
    if (release && release->shot.head.begin == head->woken)
        send_or_count(&release->shot, task);
    send_or_count(&thread->shot, task);
    return 0;
}
