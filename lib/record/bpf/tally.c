#include "record/bpf/tally.h"

#include <stdlib.h>

#include "record/bpf/machine.h"
#include "record/builtin/waits.h"
#include "record/locks/mark.h"

struct open_wait {
    u64 begin;
    u64 written; /* up to this time */
    u64 listing; /* the last that showed it */
    bool stackless;
    struct buf stack;
};

static size_t add_chain(u64 *chain, u64 context, const __u64 *frames, size_t count)
{
    if (!count)
        return 0;
    chain[0] = context;
    memcpy(chain + 1, frames, count * sizeof *frames);
    return count + 1;
}

/* `shot` may be NULL. */
static void encode_stack(struct tally *tally, struct buf *out, const struct wait_head *head,
                         const struct wait_shot *shot, struct peeked memory)
{
    struct bytes snapshot = memory.stack;
    u64 chain[WAIT_KERNEL_CHAIN + WAIT_CHAIN + 2], regs[UNWIND_REG_COUNT];
    size_t kernel = MIN(head->kernel_length, WAIT_KERNEL_CHAIN);
    struct sample sample = {
        .misc = kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
        .who = {.pid = head->pid, .tid = head->tid, .cpu = (s32)head->cpu},
        .chain = chain,
        .chain_length = add_chain(chain, PERF_CONTEXT_KERNEL, head->kernel, kernel),
    };
    if (shot) {
        bool is_64_bit = regs_from_kernel(shot->regs, regs);
        sample.ip = regs[UNWIND_REG_PC];
        size_t frames = shot->head.found_asleep ? 0 : MIN(shot->chain_length, WAIT_CHAIN);
        if (!tally->attr.exclude_callchain_user || !snapshot.size)
            sample.chain_length +=
                add_chain(chain + sample.chain_length, PERF_CONTEXT_USER,
                          frames ? shot->chain : &(__u64){sample.ip}, MAX(frames, 1));
        if (snapshot.size) {
            sample.regs_abi = is_64_bit ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32;
            sample.regs = regs;
            sample.stack = snapshot;
            sample.raw = memory.script;
        }
    }
    if (kernel)
        sample.ip = head->kernel[0];
    static const struct lock_mark blank;
    if (tally->locks)
        sample.tail = (struct bytes){(const u8 *)&blank, sizeof blank};
    out->size = 0;
    sample_encode(out, &tally->attr, &sample);
}

static struct peeked memory_of(const struct wait_shot *shot)
{
    struct bytes stack = {(const u8 *)shot->stack, MIN(shot->stack_size, WAIT_SNAPSHOT)};
    return (struct peeked){stack, {stack.data + stack.size, MIN(shot->script_size, WAIT_SCRIPT)}};
}

static void write_sample(struct tally *tally, const struct buf *stack, const struct wait_head *head,
                         u64 begin, u64 length)
{
    sampler_introduce(tally->sampler, head->pid, begin - 1);
    waits_put(tally->out, stack, TALLY_ID, begin, length);
    if (!tally->locks || !stack->size)
        return;
    u64 woken = head->woken ? head->woken : head->end;
    struct lock_mark mark = {(woken & ~LOCK_SHIFT_MASK) | head->shift, head->futex};
    memcpy(tally->out->data + tally->out->size - sizeof mark, &mark, sizeof mark);
}

static void write_wait(struct tally *tally, const struct buf *stack, bool stackless,
                       const struct wait_head *head, u64 begin, u64 end)
{
    if (tally->locks) {
        begin = ((begin >> head->shift) + 1) << head->shift;
        end = ((end >> head->shift) + 1) << head->shift;
    }
    if (end <= begin)
        return;
    write_sample(tally, stack, head, begin, end - begin);
    tally->blocked_ns += end - begin;
    tally->stackless_ns += stackless ? end - begin : 0;
}

static void free_open(struct open_wait *wait)
{
    buf_free(&wait->stack);
    free(wait);
}

static void take_shot(void *context, const struct wait_shot *shot)
{
    struct tally *tally = context;
    const struct wait_head *head = &shot->head;
    tally->shots++;
    if (head->kind == WAIT_RELEASE) {
        encode_stack(tally, &tally->encoded, head, shot, memory_of(shot));
        write_sample(tally, &tally->encoded, head, head->begin, 0);
        return;
    }
    if (head->kind == WAIT_SITE) {
        struct map_slot *slot = map_put(&tally->stacks, head->key);
        if (!slot->pointer)
            slot->pointer = xcalloc(1, sizeof(struct buf));
        encode_stack(tally, slot->pointer, head, shot, memory_of(shot));
        return;
    }
    struct open_wait *wait = map_get(&tally->open, (u32)head->tid);
    if (wait && wait->begin == head->begin) {
        write_wait(tally, &wait->stack, wait->stackless, head, wait->written, head->end);
        map_remove(&tally->open, (u32)head->tid);
        free_open(wait);
        return;
    }
    encode_stack(tally, &tally->encoded, head, shot, memory_of(shot));
    write_wait(tally, &tally->encoded, shot->head.found_asleep, head, head->begin, head->end);
}

static struct open_wait *begin_open(struct tally *tally, const struct wait_head *head)
{
    const struct wait_thread *thread = program_thread(tally->program, head);
    struct peeked memory = thread ? memory_of(&thread->shot) : (struct peeked){0};
    if (thread && head->found_asleep) {
        /* BPF cannot read the memory of a thread that is not running, but /proc can. */
        memory = peek_stack(tally->peeker, head->pid, head->tid, thread->shot.regs[PT_REGS_SP]);
        thread = program_thread(tally->program, head);
    }
    if (!thread)
        return NULL;
    struct map_slot *slot = map_put(&tally->open, (u32)head->tid);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct open_wait));
    struct open_wait *wait = slot->pointer;
    wait->begin = wait->written = head->begin;
    wait->stackless = head->found_asleep && !memory.stack.size;
    encode_stack(tally, &wait->stack, head, &thread->shot, memory);
    return wait;
}

static void take_open(void *context, const struct wait_head *head)
{
    struct tally *tally = context;
    bool due = tally->stopping || head->end - head->begin >= WAIT_OPEN_NS;
    if (!due && !head->found_asleep)
        return;
    struct open_wait *wait = map_get(&tally->open, (u32)head->tid);
    if (!wait || wait->begin != head->begin)
        wait = begin_open(tally, head);
    if (!wait)
        return;
    wait->listing = tally->listings;
    tally->open_bytes += wait->stack.size;
    if (!due)
        return;
    write_wait(tally, &wait->stack, wait->stackless, head, wait->written, head->end);
    wait->written = head->end;
}

static void take_site(void *context, u64 key, const struct wait_site *site)
{
    struct tally *tally = context;
    struct buf *stack = map_get(&tally->stacks, key);
    struct wait_head bare = {
        .pid = site->pid, .tid = site->tid, .cpu = site->cpu, .begin = site->first};
    if (!stack)
        encode_stack(tally, &tally->encoded, &bare, NULL, (struct peeked){0});
    write_wait(tally, stack ? stack : &tally->encoded, !stack, &bare, site->first,
               site->first + site->total);
    tally->site_count++;
    if (stack) {
        map_remove(&tally->stacks, key);
        buf_free(stack);
        free(stack);
    }
}

void tally_init(struct tally *tally, struct buf *out, const struct recorder_options *options)
{
    *tally = (struct tally){
        .reader = {take_shot, take_open, take_site, tally},
        .out = out,
        .locks = options->locks,
        .attr = waits_attr(),
        .peeker = peeker_new(),
    };
    tally->attr.exclude_callchain_user = options->stacks == STACKS_DWARF;
    tally->attr.sample_type |= options->locks ? LOCK_MARK_FIELDS : 0;
}

/* A wait that two listings have lacked has ended, and the message that says so was lost. */
static void forget_ended(struct tally *tally)
{
    struct map kept = {0};
    MAP_EACH(slot, &tally->open)
    {
        struct open_wait *wait = slot->pointer;
        if (wait->listing + 2 > tally->listings)
            map_put(&kept, slot->key)->pointer = wait;
        else
            free_open(wait);
    }
    map_free(&tally->open);
    tally->open = kept;
}

int tally_open_waits(struct tally *tally, struct error *err)
{
    program_read_ring(tally->program);
    tally->listings++;
    tally->open_bytes = 0;
    int status = program_list_open(tally->program, err);
    forget_ended(tally);
    return status;
}

void tally_sites(struct tally *tally)
{
    tally->site_count = 0;
    program_read_sites(tally->program);
}

void tally_free(struct tally *tally)
{
    tally->listings += 2;
    forget_ended(tally);
    MAP_EACH(slot, &tally->stacks)
    {
        buf_free(slot->pointer);
        free(slot->pointer);
    }
    map_free(&tally->stacks);
    buf_free(&tally->encoded);
    peeker_free(tally->peeker);
}
