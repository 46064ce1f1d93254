/* Samples a process's allocations by their bytes, and reports the frees of those it sampled.
 *
 * A call's result is read by plain probes on the function's own return instructions. A uretprobe
 * would swap the return address, which breaks exceptions and whatever else walks the stack. */
#include "record/bpf/kernel.bpf.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "record/bpf/heap_protocol.h"
#include "record/bpf/scripts.bpf.h"

enum {
    PAGE = 4096,
    SITES = 256,
    SAMPLES_A_WINDOW = 64,
    WINDOW_NS = 250000000,
    PID_LEVELS = 8,
    ANONYMOUS = 0x20,
    STACK_MARGIN = 256,
};

#define INTERVAL_MAX (1ULL << 40)
#define ERRNO_LEAST ((__u64)-4095)

/* The kernel lends its tracing helpers only to programs under a licence that is compatible. */
char licence[] SEC("license") = "Dual MIT/GPL";

const volatile struct heap_settings settings = {0};
struct heap_controls heap SEC(".data") = {0};

/* A thread's outermost call. */
struct call {
    __u64 time, sp, caller, entry, role;
    __u64 size, weight;
    __u64 old, old_size; /* what it replaces; or for posix_memalign, where its result goes */
};

/* The bytes that pass a call site are cut into strata, and one byte of each is drawn at random. */
struct site {
    __u64 interval; /* the length of the next stratum */
    __u64 length, passed, drawn;
    __u64 window, samples;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 2048);
    __type(key, __u64);
    __type(value, struct call);
} calls SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SITES);
    __type(key, __u32);
    __type(value, struct site);
} sites SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1); /* set by the loader */
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, struct heap_key);
    __type(value, __u64); /* the size */
} blocks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, HEAP_RING_SIZE);
} ring SEC(".maps");

static __always_inline __u64 reg(void *regs, __u32 place)
{
    __u64 value = 0;
    bpf_probe_read_kernel(&value, sizeof value, (__u64 *)regs + place);
    return value;
}

static __always_inline __u64 user_word(__u64 address)
{
    __u64 value = 0;
    bpf_probe_read_user(&value, sizeof value, (void *)address);
    return value;
}

static __always_inline int ring_is_over(__u64 quarters)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > HEAP_RING_SIZE / 4 * quarters;
}

static __always_inline void send_free(__s32 pid, __u64 time, __u64 address, __u64 size)
{
    struct heap_head head = {time, address, size, 0, pid, pid};
    if (size && bpf_ringbuf_output(&ring, &head, sizeof head, BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&heap.lost_frees, 1);
}

/* Returns the block's size, or 0 if it was not sampled. */
static __always_inline __u64 take_block(__s32 pid, __u64 address)
{
    struct heap_key key = {address, pid};
    const __u64 *found = bpf_map_lookup_elem(&blocks, &key);
    __u64 size = found ? *found : 0;
    if (found)
        bpf_map_delete_elem(&blocks, &key);
    return size;
}

static __always_inline int put_block(__s32 pid, __u64 address, __u64 size)
{
    struct heap_key key = {address, pid};
    return bpf_map_update_elem(&blocks, &key, &size, BPF_ANY) == 0;
}

/* A busy site is sampled ever more thinly, so that it does not crowd out one that is seldom used.
 */
static __always_inline void pace(struct site *site, __u64 now)
{
    if (site->samples >= SAMPLES_A_WINDOW && site->interval < INTERVAL_MAX) {
        site->interval *= 2;
        site->samples = 0;
        site->window = now;
    } else if (now - site->window > WINDOW_NS) {
        __u64 windows = (now - site->window) / WINDOW_NS;
        if (site->samples < SAMPLES_A_WINDOW / 4)
            site->interval >>= windows < 32 ? windows : 32;
        site->samples = 0;
        site->window = now;
    }
    if (site->interval < heap.least_interval)
        site->interval = heap.least_interval;
}

/* The bytes that this allocation stands for, or 0. On average that is its size. */
static __always_inline __u64 draw(const struct call *call)
{
    __u32 place = (call->caller + (call->sp << 20)) * 0x9e3779b97f4a7c15ULL >> 56;
    struct site *site = bpf_map_lookup_elem(&sites, &place);
    __u64 size = call->size, weight = 0;
    if (!site || !size)
        return 0;
    pace(site, call->time);
    if (size >= site->interval) {
        weight = size;
    } else {
        if (site->drawn - site->passed < size)
            weight = site->length;
        site->passed += size;
        if (site->passed >= site->length) {
            site->passed -= site->length;
            site->length = site->interval;
            site->drawn =
                ((__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % site->length;
            if (site->drawn < site->passed)
                weight += site->length;
        }
    }
    if (weight)
        site->samples += ring_is_over(2) ? SAMPLES_A_WINDOW : ring_is_over(1) ? 8 : 1;
    return weight;
}

/* As when realloc calls malloc, or jumps to it. A call that threw is left open, and is told by its
 * return address having gone from the stack. */
static __always_inline int is_inside(const struct call *outer, const struct call *call)
{
    if (call->sp == outer->sp)
        return call->caller == outer->caller && call->entry != outer->entry;
    return call->sp < outer->sp && (settings.link || user_word(outer->sp) == outer->caller);
}

static __always_inline __u64 whole_pages(__u64 size)
{
    return (size + PAGE - 1) & ~(__u64)(PAGE - 1);
}

static __always_inline void on_call(void *regs, __s32 pid, __u64 role)
{
    __u64 thread = bpf_get_current_pid_tgid();
    __u64 first = reg(regs, settings.arguments[0]), second = reg(regs, settings.arguments[1]),
          third = reg(regs, settings.arguments[2]);
    struct call call = {.time = bpf_ktime_get_ns(),
                        .sp = reg(regs, settings.sp),
                        .entry = reg(regs, settings.pc),
                        .role = role};
    call.caller = settings.link ? reg(regs, settings.link) : user_word(call.sp);
    const struct call *outer = bpf_map_lookup_elem(&calls, &thread);
    if (outer && is_inside(outer, &call))
        return;
    if (role == ROLE_MALLOC)
        call.size = first;
    else if (role == ROLE_CALLOC)
        call.size = first * second;
    else if (role == ROLE_REALLOCARRAY)
        call.size = second * third;
    else if (role == ROLE_POSIX_MEMALIGN || role == ROLE_MREMAP)
        call.size = third;
    else if (role != ROLE_MMAP || ((__u32)third && reg(regs, settings.arguments[3]) & ANONYMOUS))
        call.size = second;
    call.old = first;
    /* Another thread may be given the old block's address before this call returns. */
    if (role == ROLE_REALLOC || role == ROLE_REALLOCARRAY)
        call.old_size = take_block(pid, first);
    else if (role == ROLE_MREMAP || (role == ROLE_MMAP && first))
        call.old_size = whole_pages(second);
    call.weight = draw(&call);
    if (call.weight)
        __sync_fetch_and_add(&heap.calls, 1);
    bpf_map_update_elem(&calls, &thread, &call, BPF_ANY);
}

static __always_inline __s32 number_at(struct pid *pid, __u32 level)
{
    struct upid *upid = (void *)pid + bpf_core_field_offset(pid->numbers) +
                        level * (__u64)bpf_core_type_size(struct upid);
    return BPF_CORE_READ(upid, nr);
}

/* The thread's id in the namespace where its process has that pid. */
static __always_inline __s32 tid_beside(struct task_struct *task, __s32 pid)
{
    struct pid *leader = BPF_CORE_READ(task, group_leader, thread_pid);
    __u32 depth = BPF_CORE_READ(leader, level);
    for (__u32 level = 0; level < PID_LEVELS && level <= depth; level++)
        if (number_at(leader, level) == pid)
            return number_at(BPF_CORE_READ(task, thread_pid), level);
    return pid;
}

/* A read that fails gives nothing, so each page is tried first. Above the main thread's first frame
 * lies its environment. */
static __always_inline __u64 readable_stack(struct task_struct *task, __u64 sp)
{
    __u64 size = PAGE - (sp & (PAGE - 1)), used = BPF_CORE_READ(task, mm, start_stack) - sp;
    __u8 byte;
    for (int i = 0; i < HEAP_SNAPSHOT / PAGE && !bpf_probe_read_user(&byte, 1, (void *)sp + size);
         i++)
        size += PAGE;
    return used < size - STACK_MARGIN && size > STACK_MARGIN ? (used + STACK_MARGIN) & ~7ULL : size;
}

static __always_inline __u64 sp_after(const struct call *call)
{
    return settings.link ? call->sp : call->sp + 8;
}

/* Both rooms must be constants. At a return the kept registers are the caller's again. */
static __always_inline void send_shot(void *regs, const struct call *call, __s32 pid, __u64 address,
                                      __u64 stack_size, const __u64 room,
                                      const struct script_copy *script, const __u64 script_room)
{
    struct heap_shot *shot = bpf_ringbuf_reserve(&ring, sizeof *shot + room + script_room, 0);
    if (!shot) {
        __sync_fetch_and_add(&heap.lost, 1);
        return;
    }
    struct task_struct *task = (void *)bpf_get_current_task();
    shot->head = (struct heap_head){bpf_ktime_get_ns(), address, call->size,
                                    call->weight,       pid,     tid_beside(task, pid)};
    shot->pc = call->caller;
    shot->sp = sp_after(call);
    shot->cpu = bpf_get_smp_processor_id();
    shot->tracked = call->role >= ROLE_MMAP || put_block(pid, address, call->size);
    if (!shot->tracked)
        __sync_fetch_and_add(&heap.untracked, 1);
    bpf_probe_read_kernel(shot->regs, settings.regs_size, regs);
    long chain = bpf_get_stack(regs, shot->chain, sizeof shot->chain, BPF_F_USER_STACK);
    shot->chain_length = chain > 0 ? (__u64)chain / 8 : 0;
    /* Keeps the compiler from dropping a bound that the verifier needs. */
    asm volatile("" : "+r"(stack_size));
    if (stack_size > room)
        stack_size = room;
    shot->stack_size =
        bpf_probe_read_user(shot + 1, stack_size, (void *)sp_after(call)) ? 0 : stack_size;
    __u64 script_size = script_room ? script_copy_size(script) : 0;
    asm volatile("" : "+r"(script_size));
    if (script_size > script_room ||
        (script_room && bpf_probe_read_kernel((__u8 *)(shot + 1) + room, script_size, script)))
        script_size = 0;
    shot->stack_room = room;
    shot->script_size = script_size;
    bpf_ringbuf_submit(shot, ring_is_over(1) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Room in the ring is taken by a constant, so there are a few sizes. */
static __always_inline void send(void *regs, const struct call *call, __s32 pid, __u64 address)
{
    __u64 size = readable_stack((void *)bpf_get_current_task(), sp_after(call));
    volatile __u64 *is_copying = &heap.hits[bpf_get_smp_processor_id() % HEAP_COUNTERS].is_copying;
    __u32 place = script_place();
    struct script_scratch *scratch = script_entry(&script_scratch, place);
    if (scratch && !*is_copying) {
        *is_copying = 1;
        int copied = script_copy_frames(
            place, (HEAP_SCRIPT - __builtin_offsetof(struct script_copy, words)) / 8);
        const struct script_copy *script = &scratch->walk.copy;
        if (copied && size <= HEAP_SNAPSHOT / 4 && script_copy_size(script) <= HEAP_SCRIPT / 4)
            send_shot(regs, call, pid, address, size, HEAP_SNAPSHOT / 4, script, HEAP_SCRIPT / 4);
        else if (copied)
            send_shot(regs, call, pid, address, size, HEAP_SNAPSHOT, script, HEAP_SCRIPT);
        *is_copying = 0;
        if (copied)
            return;
    }
    if (size <= HEAP_SNAPSHOT / 8)
        send_shot(regs, call, pid, address, size, HEAP_SNAPSHOT / 8, NULL, 0);
    else if (size <= HEAP_SNAPSHOT / 2)
        send_shot(regs, call, pid, address, size, HEAP_SNAPSHOT / 2, NULL, 0);
    else
        send_shot(regs, call, pid, address, size, HEAP_SNAPSHOT, NULL, 0);
}

/* calloc may end by jumping to memset, which returns its first argument. */
static __always_inline int is_clearing(void *regs, const struct call *call)
{
    __u64 block = reg(regs, settings.arguments[0]);
    return call->role == ROLE_CALLOC && block >= PAGE && block != call->size &&
           !(__u32)reg(regs, settings.arguments[1]);
}

static __always_inline void on_return(void *regs, __s32 pid, int leaves)
{
    __u64 thread = bpf_get_current_pid_tgid();
    const struct call *open = bpf_map_lookup_elem(&calls, &thread);
    if (!open || open->sp != reg(regs, settings.sp) || (leaves && !is_clearing(regs, open)))
        return;
    struct call call = *open;
    bpf_map_delete_elem(&calls, &thread);
    __u64 address = reg(regs, leaves ? settings.arguments[0] : settings.result);
    if (call.role == ROLE_POSIX_MEMALIGN)
        address = (__u32)address ? 0 : user_word(call.old);
    if (address >= ERRNO_LEAST)
        address = 0;
    /* A mapping replaces what was there, unless the address was a hint that was not taken. */
    if (call.role == ROLE_MMAP ? address == call.old : address || !call.size)
        send_free(pid, call.time, call.old, call.old_size);
    else if (call.old_size && call.role < ROLE_MMAP)
        put_block(pid, call.old, call.old_size);
    if (!call.weight)
        return;
    __sync_fetch_and_add(&heap.returns, 1);
    if (!address)
        return;
    send(regs, &call, pid, address);
}

SEC("uprobe")
int on_probe(void *regs)
{
    __u64 cookie = bpf_get_attach_cookie(regs), role = cookie & ((1 << ROLE_BITS) - 1);
    __s32 pid = cookie >> ROLE_BITS;
    __sync_fetch_and_add(&heap.hits[bpf_get_smp_processor_id() % HEAP_COUNTERS].count, 1);
    if (role <= ROLE_LEAVE) {
        on_return(regs, pid, role == ROLE_LEAVE);
    } else if (role >= ROLE_MALLOC) {
        on_call(regs, pid, role);
    } else {
        __u64 address = reg(regs, settings.arguments[0]);
        __u64 size = role == ROLE_FREE ? take_block(pid, address)
                                       : whole_pages(reg(regs, settings.arguments[1]));
        if (size)
            send_free(pid, bpf_ktime_get_ns(), address, size);
    }
    return 0;
}
