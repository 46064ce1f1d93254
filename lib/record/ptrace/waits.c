#include "record/ptrace/waits.h"

#include <errno.h>
#include <stdlib.h>

enum {
    OWED_PERIODS_MAX = 16,
    /* Beyond this a wait is written at once, and its stack is read again at the next look. */
    KEPT_STACKS_MAX = 256 << 10,
};

/* A wait is dated from its beginning, and a thread's waits do not overlap. */
static void write_wait(struct recording *recording, struct watched_thread *thread,
                       enum time_kind kind, struct open_wait *wait)
{
    u64 end = wait->seen_at;
    u64 begin = MIN(MAX(end - wait->length, thread->written_until), end);
    if (!wait->length)
        return;
    output_sample(&recording->output, kind, recording_who(thread, begin), wait->length,
                  &wait->shot);
    thread->written_until = end;
    wait->length = 0;
}

void waits_flush(struct recording *recording, struct watched_thread *thread)
{
    if (thread->wait)
        write_wait(recording, thread, TIME_BLOCKED, thread->wait);
}

static size_t size_of(const struct open_wait *wait)
{
    return sizeof *wait + wait->shot.stack.size + wait->shot.chain.size + wait->shot.script.size;
}

void waits_end(struct recording *recording, struct watched_thread *thread)
{
    if (!thread->wait)
        return;
    waits_flush(recording, thread);
    recording->kept_stacks -= size_of(thread->wait);
    buf_free(&thread->wait->shot.stack);
    buf_free(&thread->wait->shot.chain);
    buf_free(&thread->wait->shot.script);
    free(thread->wait);
    thread->wait = NULL;
}

void waits_write_runnable(struct recording *recording, struct watched_thread *thread,
                          const struct shot *shot)
{
    if (!recording->options->thread_time || thread->runnable < recording->period / 2)
        return;
    struct open_wait queued = {(u64)thread->runnable, monotonic_ns(), *shot};
    write_wait(recording, thread, TIME_RUNNABLE, &queued);
    thread->runnable = 0;
}

/* What is owed also holds our own stops and time stolen by a hypervisor. In a thread that rarely
 * blocks that adds up, hence the limit. */
static void extend(struct recording *recording, struct watched_thread *thread, u64 unseen)
{
    s64 most = (s64)unseen + OWED_PERIODS_MAX * recording->period;
    thread->wait->length += (u64)MAX(MIN(thread->blocked, most), 0);
    thread->wait->seen_at = thread->seen_at;
    thread->blocked = 0;
}

static bool read_blocked(struct recording *recording, struct watched_thread *thread)
{
    struct space *space = &thread->process->space;
    struct shot *shot = &recording->shot;
    u64 slices = thread->usage.slices;
    u64 *regs = shot->state.regs;
    shot->state = (struct machine_state){0};
    int status = blocked_registers(thread->tid, regs);
    if (status < 0 && status != -EAGAIN)
        recording_refused(recording, thread, status);
    if (status < 0)
        return false;
    shot->cpu = thread->cpu;
    space_copy_stack(space, &recording->output, thread->tid, shot);
    struct blocked_thread blocked = {&recording->files,
                                     thread->tid,
                                     space->memory,
                                     &space->maps,
                                     {regs[UNWIND_REG_SP], shot->stack.data, shot->stack.size}};
    blocked_find_frame(&blocked, regs);
    space_list_chain(space, shot);
    /* If it ran meanwhile, the copy may not fit the registers. */
    return table_account(thread) && thread->usage.slices == slices;
}

static void begin(struct recording *recording, struct watched_thread *thread, u64 unseen)
{
    const struct shot *shot = &recording->shot;
    struct open_wait *wait = thread->wait = xcalloc(1, sizeof *wait);
    wait->shot = (struct shot){.state = shot->state, .cpu = shot->cpu};
    buf_add(&wait->shot.stack, shot->stack.data, shot->stack.size);
    buf_add(&wait->shot.chain, shot->chain.data, shot->chain.size);
    buf_add(&wait->shot.script, shot->script.data, shot->script.size);
    recording->kept_stacks += size_of(wait);
    extend(recording, thread, unseen);
    /* A thread that hardly runs is queued as it leaves its wait. */
    if (!thread->busy)
        waits_write_runnable(recording, thread, shot);
    if (recording->kept_stacks > KEPT_STACKS_MAX)
        waits_end(recording, thread);
}

void waits_look(struct recording *recording, struct watched_thread *thread, u64 unseen)
{
    if (thread->wait && thread->active_at <= thread->wait->seen_at && thread->usage.slices) {
        extend(recording, thread, unseen);
        return;
    }
    waits_end(recording, thread);
    if (thread->seen_at < thread->process->retry_at || output_is_behind(&recording->output))
        return;
    struct proc_stat stat;
    int status = table_inspect(thread, &stat);
    if (status < 0)
        recording_refused(recording, thread, status);
    else if (stat.state != 'R' && read_blocked(recording, thread))
        begin(recording, thread, unseen);
}
