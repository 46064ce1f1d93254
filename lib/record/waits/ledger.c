#include "record/waits/ledger.h"

#include <stdlib.h>

#include "record/builtin/waits.h"
#include "stream/sideband.h"

/* How long the last switches of a thread that has exited may still come. */
#define MOURNING (30 * NS_PER_SECOND)
/* A thread that has two events reports each switch twice, this close together. */
#define ECHO (NS_PER_MS / 50)
/* How long a sleep is kept for the reading that shows its delay. */
#define PATIENCE NS_PER_SECOND

static struct account *account_of(struct ledger *ledger, s32 pid, s32 tid)
{
    struct map_slot *slot = map_put(&ledger->accounts, (u32)tid);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct account));
    struct account *account = slot->pointer;
    account->pid = pid;
    account->tid = tid;
    return account;
}

static void drop_glimpse(struct ledger *ledger, struct account *account)
{
    struct glimpse *glimpse = account->glimpses;
    account->glimpses = glimpse->next;
    ledger->glimpse_bytes -= glimpse->stack.size;
    buf_free(&glimpse->stack);
    free(glimpse);
}

static void free_account(struct ledger *ledger, struct account *account)
{
    while (account->glimpses)
        drop_glimpse(ledger, account);
    buf_free(&account->stack);
    buf_free(&account->short_stack);
    buf_free(&account->delays.sleeps);
    free(account);
}

static void copy_stack(struct buf *to, const struct buf *from)
{
    to->size = 0;
    buf_add(to, from->data, from->size);
}

static void adopt_glimpses(struct ledger *ledger, struct account *account, u64 until)
{
    while (account->glimpses && account->glimpses->end <= until) {
        if (account->glimpses->begin >= account->began && !account->stack.size)
            copy_stack(&account->stack, &account->glimpses->stack);
        drop_glimpse(ledger, account);
    }
}

/* Waits shorter than the time between two looks are glimpsed by chance, in proportion to their
 * length. So those that were glimpsed are a fair sample of them all, and stand for the rest. */
static const struct buf *blocked_stack(struct ledger *ledger, struct account *account, u64 until)
{
    adopt_glimpses(ledger, account, until);
    bool is_short = until - account->began < 2 * account->look_gap;
    if (is_short && account->stack.size)
        copy_stack(&account->short_stack, &account->stack);
    const struct buf *stack = is_short ? &account->short_stack : &account->stack;
    u64 length = until - account->since;
    ledger->blocked_ns += length;
    if (!account->stack.size)
        *(stack->size ? &ledger->borrowed_ns : &ledger->stackless_ns) += length;
    return stack;
}

static const struct buf *bare_stack(struct ledger *ledger, const struct account *account)
{
    struct sample sample = {
        .misc = PERF_RECORD_MISC_USER,
        .who = {.pid = account->pid, .tid = account->tid, .cpu = account->cpu},
    };
    ledger->bare.size = 0;
    sample_encode(&ledger->bare, &ledger->relay->wait_attr, &sample);
    return &ledger->bare;
}

/* `ended` is whether the thread gets a CPU at `until`. */
static void write_wait(struct ledger *ledger, struct account *account, u64 until, bool ended)
{
    bool blocked = account->activity == ACTIVITY_BLOCKED;
    if (until <= account->since || (!blocked && account->activity != ACTIVITY_RUNNABLE))
        return;
    const struct buf *stack = blocked ? blocked_stack(ledger, account, until) : &account->stack;
    stack = stack->size ? stack : bare_stack(ledger, account);
    if (blocked && ended && ledger->reads_delays) {
        delays_add_sleep(&account->delays, ledger->relay, stack, account->since, until);
        map_put(&ledger->sleepy, (u32)account->tid);
    } else {
        relay_wait(ledger->relay, stack, blocked ? ID_BLOCKED : ID_RUNNABLE, account->since,
                   until - account->since);
    }
    account->since = until;
}

static void begin(struct account *account, enum activity activity, u64 time)
{
    account->activity = activity;
    account->began = account->since = time;
}

/* A wait that is still open has lost its end, and so its length is unknown. */
static void find_running(struct account *account, u64 time)
{
    begin(account, ACTIVITY_RUNNING, time);
    account->stack.size = 0;
    account->kernel_only = false;
}

static bool has_user_frames(const struct sample *sample)
{
    for (struct frames frames = frames_of(sample); frames_next(&frames);)
        if (!frames.kernel)
            return true;
    return sample->regs_abi != PERF_SAMPLE_REGS_ABI_NONE;
}

/* The kernel writes the sample just before the record of the same switch. */
static void take_stack(struct ledger *ledger, struct account *account, const struct record *record)
{
    struct sample sample;
    if (!sample_parse(record, &sample))
        return;
    find_running(account, record->time);
    account->kernel_only = sample.chain_length && !has_user_frames(&sample) &&
                           !record->event->attr.exclude_callchain_user;
    account->kernel_only |= record->event->attr.sample_regs_user && !sample.regs_abi;
    if (record->event->attr.sample_regs_user != ledger->relay->wait_attr.sample_regs_user)
        sample.regs_abi = PERF_SAMPLE_REGS_ABI_NONE;
    sample.tail.size = 0;
    sample.who.cpu = MAX(sample.who.cpu, 0);
    sample_encode(&account->stack, &ledger->relay->wait_attr, &sample);
}

static void switch_out(struct account *account, const struct record *record)
{
    bool waiting = account->activity == ACTIVITY_BLOCKED || account->activity == ACTIVITY_RUNNABLE;
    if (waiting && record->time - account->began < ECHO)
        return;
    if (account->activity != ACTIVITY_RUNNING)
        account->stack.size = 0;
    enum activity activity = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? ACTIVITY_RUNNABLE
                             : account->kernel_only                             ? ACTIVITY_IGNORED
                                                                                : ACTIVITY_BLOCKED;
    begin(account, activity, record->time);
}

static void switch_in(struct ledger *ledger, struct account *account, u64 time)
{
    if (account->activity == ACTIVITY_UNSEEN && ledger->first_time)
        begin(account, ACTIVITY_BLOCKED, ledger->first_time);
    if (account->activity == ACTIVITY_STARTING)
        account->activity = ACTIVITY_RUNNABLE;
    delays_settle(&account->delays, ledger->relay, time);
    if (account->activity == ACTIVITY_RUNNABLE && time > account->began)
        account->delays.balance -= (s64)(time - account->began);
    write_wait(ledger, account, time, true);
    adopt_glimpses(ledger, account, time);
    find_running(account, time);
}

/* A program's waits must not come after its end. */
static void end_delays(struct ledger *ledger, struct account *account)
{
    delays_settle(&account->delays, ledger->relay, UINT64_MAX);
    delays_give_up(&account->delays, ledger->relay);
}

static void take_task(struct ledger *ledger, const struct record *record)
{
    struct task_record task;
    struct comm_record comm;
    if (task_parse(record, &task) && task.tid > 0) {
        struct account *account = account_of(ledger, task.pid, task.tid);
        find_running(account, record->time);
        account->activity = record->type == PERF_RECORD_FORK ? ACTIVITY_STARTING : ACTIVITY_DEAD;
        account->unreadable = false;
        end_delays(ledger, account);
        /* A new thread's count starts at zero. */
        account->delays = (struct delays){.based = true};
        buf_free(&account->stack);
        buf_free(&account->short_stack);
    } else if (comm_parse(record, &comm) && comm.tid > 0) {
        /* A thread that execs takes over the id of its dead leader. */
        struct account *account = account_of(ledger, comm.pid, comm.tid);
        find_running(account, record->time);
        account->short_stack.size = 0;
        end_delays(ledger, account);
    }
}

static bool is_switch(const struct record *record)
{
    return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

bool ledger_wants(const struct record *record)
{
    return is_switch(record) || record->type == PERF_RECORD_FORK ||
           record->type == PERF_RECORD_EXIT ||
           (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC));
}

void ledger_apply(struct ledger *ledger, const struct record *record)
{
    if (record->type != PERF_RECORD_SAMPLE && !is_switch(record)) {
        take_task(ledger, record);
        return;
    }
    struct sample_id who = record_who(record);
    if (who.pid <= 0 || who.tid <= 0)
        return;
    struct account *account = account_of(ledger, who.pid, who.tid);
    if (account->activity == ACTIVITY_DEAD)
        return;
    account->cpu = MAX(who.cpu, 0);
    if (record->type == PERF_RECORD_SAMPLE)
        take_stack(ledger, account, record);
    else if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
        switch_out(account, record);
    else
        switch_in(ledger, account, record->time);
}

void ledger_assume(struct ledger *ledger, s32 pid, s32 tid, s32 cpu, bool blocked, u64 time)
{
    struct account *account = account_of(ledger, pid, tid);
    if (account->activity != ACTIVITY_UNSEEN)
        return;
    begin(account, blocked ? ACTIVITY_BLOCKED : ACTIVITY_STARTING, time);
    account->cpu = cpu;
}

void ledger_glimpse(struct ledger *ledger, struct sample *sample, u64 begin, u64 end)
{
    struct account *account = account_of(ledger, sample->who.pid, sample->who.tid);
    struct glimpse *glimpse = xcalloc(1, sizeof *glimpse), **last = &account->glimpses;
    glimpse->begin = begin;
    glimpse->end = end;
    sample->who.cpu = account->cpu;
    sample_encode(&glimpse->stack, &ledger->relay->wait_attr, sample);
    ledger->glimpse_bytes += glimpse->stack.size;
    while (*last)
        last = &(*last)->next;
    *last = glimpse;
}

static void bury(struct ledger *ledger, u64 time)
{
    struct map living = {0};
    MAP_EACH(slot, &ledger->accounts)
    {
        struct account *account = slot->pointer;
        if (account->activity == ACTIVITY_DEAD && account->since + MOURNING < time)
            free_account(ledger, account);
        else
            map_put(&living, slot->key)->pointer = account;
    }
    map_free(&ledger->accounts);
    ledger->accounts = living;
}

static void settle_sleepy(struct ledger *ledger, u64 time)
{
    struct map still = {0};
    MAP_EACH(slot, &ledger->sleepy)
    {
        struct account *account = map_get(&ledger->accounts, slot->key);
        if (!account)
            continue;
        delays_settle(&account->delays, ledger->relay, time);
        if (account->delays.count && account->delays.oldest + PATIENCE < time)
            delays_give_up(&account->delays, ledger->relay);
        if (account->delays.count)
            map_put(&still, slot->key);
    }
    map_free(&ledger->sleepy);
    ledger->sleepy = still;
}

void ledger_advance(struct ledger *ledger, u64 time)
{
    settle_sleepy(ledger, time);
    if (time < ledger->next_slicing)
        return;
    size_t bytes = 0;
    MAP_EACH(slot, &ledger->accounts)
    {
        struct account *account = slot->pointer;
        if (time - MIN(account->since, time) >= NS_PER_SECOND / 2)
            write_wait(ledger, account, time, false);
        bytes += account->since == time ? account->stack.size : 0;
    }
    bury(ledger, time);
    ledger->next_slicing = time + waits_slice(bytes);
}

void ledger_finish(struct ledger *ledger, u64 time)
{
    MAP_EACH(slot, &ledger->accounts)
    {
        struct account *account = slot->pointer;
        end_delays(ledger, account);
        write_wait(ledger, account, time, false);
    }
}

void ledger_free(struct ledger *ledger)
{
    MAP_EACH(slot, &ledger->accounts)
    {
        free_account(ledger, slot->pointer);
    }
    map_free(&ledger->accounts);
    map_free(&ledger->sleepy);
    buf_free(&ledger->bare);
}
