/* The text that PerfView reads. PerfView weighs a sample by the time to the next one on its CPU,
 * and a wait by the time between two switches, so this lays the samples out in time for it. */
#include <stdlib.h>

#include "format.h"
#include "perfview_text.h"

enum {
    /* Entries held for sorting. A wait arrives at its end, long after its place in the text. */
    WINDOW = 1 << 13,
    TIMED_WINDOW = 1 << 19,
    FIRST_SPARE_CPU = 900,
    SPARE_CPUS = 4096,
};

/* In the order that they take at one moment. */
enum step {
    STEP_SWITCH_IN,
    STEP_IDLE,
    STEP_IDLE_IF_LAST, /* unless its CPU has had another sample since */
    STEP_SAMPLE,
    STEP_SWITCH_OUT,
    STEP_WAIT, /* a switch out, once the thread's earlier wait is over */
};

struct entry {
    u64 time;
    u64 length;
    u32 source;
    u32 stack;
    u32 cpu;
    enum step step;
};

struct perfview {
    struct view *view;
    struct entry *heap; /* the earliest first */
    size_t count;
    size_t capacity;
    struct map busy_until;  /* by CPU; 0 once it is idle */
    struct map last_spare;  /* by tid: the CPU that it was last given, plus 1 */
    struct map waits_until; /* by tid */
    u32 trace;
    u64 shift; /* puts a trace after the one before */
    u64 latest;
    struct lines threads, events, frames, switches;
};

static bool precedes(const struct entry *a, const struct entry *b)
{
    return a->time != b->time ? a->time < b->time : a->step < b->step;
}

static void push(struct perfview *state, struct entry entry, enum step step, u64 time)
{
    entry.step = step;
    entry.time = time;
    if (state->count == state->capacity)
        GROW(state->heap, state->capacity, state->count + 1);
    size_t at = state->count++;
    for (; at && precedes(&entry, &state->heap[(at - 1) / 2]); at = (at - 1) / 2)
        state->heap[at] = state->heap[(at - 1) / 2];
    state->heap[at] = entry;
}

static struct entry pop(struct perfview *state)
{
    struct entry *heap = state->heap, first = heap[0], last = heap[--state->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < state->count; at = child) {
        child += child + 1 < state->count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void make_switch(struct buf *out, const void *profile, u32 index)
{
    perfview_put_switch(out, profile, index / 2, index % 2);
}

static void print(struct perfview *state, const struct entry *entry)
{
    const struct profile *profile = state->view->profile;
    struct buf *out = &state->view->out->text;
    bool idle = entry->step < STEP_SAMPLE;
    bool switches = entry->step == STEP_SWITCH_IN || entry->step == STEP_SWITCH_OUT;

    if (idle)
        buf_puts(out, "swapper 0/0 ");
    else
        lines_put(out, &state->threads, entry->source, perfview_make_thread, profile);
    lines_put_cpu(out, entry->cpu);
    lines_put_time(out, entry->time);
    buf_decimal(out, switches ? 1 : entry->length);
    if (switches)
        lines_put(out, &state->switches, 2 * entry->source + idle, make_switch, profile);
    else
        lines_put(out, &state->events, entry->source, perfview_make_event, profile);

    size_t depth;
    const u32 *stack = profile_stack(profile, entry->stack, &depth);
    for (size_t i = 0; i < depth && !idle; i++)
        lines_put(out, &state->frames, stack[i], perfview_make_frame, profile);
    buf_puts(out, idle ? "\t0 idle (idle)\n\n" : "\n");
}

static void take_next(struct perfview *state)
{
    struct entry entry = pop(state);
    if (entry.step == STEP_WAIT) {
        /* Summed waits overlap, and PerfView ignores a switch out of a blocked thread. */
        s32 tid = state->view->profile->sources[entry.source].tid;
        u64 *until = &map_put(&state->waits_until, (u32)tid)->number;
        u64 start = MAX(entry.time, *until);
        *until = start + entry.length;
        push(state, entry, STEP_SWITCH_OUT, start);
        push(state, entry, STEP_SWITCH_IN, *until);
        return;
    }
    if (entry.step == STEP_IDLE_IF_LAST) {
        u64 *until = &map_put(&state->busy_until, entry.cpu)->number;
        if (*until != entry.time)
            return;
        *until = 0;
    }
    print(state, &entry);
}

/* Samples come a little early or late, and that much is neither a gap nor a clash. */
static u64 slack(const struct entry *entry)
{
    return entry->length / 4;
}

static bool is_free(const struct perfview *state, u32 cpu, const struct entry *entry)
{
    const struct map_slot *until = map_find(&state->busy_until, cpu);
    return !until || until->number <= entry->time + slack(entry);
}

/* Two samples closer than a period on one CPU would share its weight. So one whose CPU is taken,
 * or was not recorded, is given a spare CPU. */
static u32 choose_cpu(struct perfview *state, s32 recorded, s32 tid, const struct entry *entry)
{
    if (recorded >= 0 && is_free(state, (u32)recorded, entry))
        return (u32)recorded;
    u64 *last = &map_put(&state->last_spare, (u32)tid)->number;
    if (*last && is_free(state, (u32)(*last - 1), entry))
        return (u32)(*last - 1);
    u32 cpu = recorded >= 0 ? FIRST_SPARE_CPU : 0;
    while (cpu < SPARE_CPUS && !is_free(state, cpu, entry))
        cpu++;
    *last = cpu + 1;
    return cpu;
}

static void add_running(struct perfview *state, struct entry entry, s32 recorded_cpu, s32 tid)
{
    entry.cpu = choose_cpu(state, recorded_cpu, tid, &entry);
    u64 *until = &map_put(&state->busy_until, entry.cpu)->number;
    if (*until && *until + slack(&entry) < entry.time)
        push(state, entry, STEP_IDLE, *until);
    *until = entry.time + entry.length;
    push(state, entry, STEP_SAMPLE, entry.time);
    push(state, entry, STEP_IDLE_IF_LAST, *until);
}

bool format_perfview_sample(void *context, const struct profile_sample *sample)
{
    struct view *view = context;
    struct profile *profile = view->profile;
    const struct profile_source *source = &profile->sources[sample->source];
    struct perfview *state = view->state ? view->state : (view->state = xcalloc(1, sizeof *state));
    state->view = view;
    if (source->trace != state->trace)
        state->shift = state->latest + NS_PER_SECOND - sample->time;
    state->trace = source->trace;

    struct entry entry = {
        .time = sample->time + state->shift,
        .length = MAX(profile_length(profile, sample), 1),
        .source = sample->source,
        .stack = intern_add(&profile->stacks, sample->frames, sample->depth * sizeof(u32)),
        .cpu = (u32)MAX(sample->cpu, 0),
    };
    state->latest = MAX(state->latest, entry.time + entry.length);
    if (source->state == STATE_RUNNING)
        add_running(state, entry, sample->cpu, source->tid);
    else
        push(state, entry, STEP_WAIT, entry.time);
    while (state->count > (profile->timed ? TIMED_WINDOW : WINDOW))
        take_next(state);
    return output_drain(view->out);
}

void format_perfview_end(struct view *view)
{
    struct perfview *state = view->state;
    if (!state)
        return;
    while (state->count && output_drain(view->out))
        take_next(state);
    free(state->heap);
    map_free(&state->busy_until);
    map_free(&state->last_spare);
    map_free(&state->waits_until);
    lines_free(&state->threads);
    lines_free(&state->events);
    lines_free(&state->frames);
    lines_free(&state->switches);
    free(state);
}
