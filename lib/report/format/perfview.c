/* The text that PerfView reads. PerfView weighs a sample by the time to the next one on its CPU,
 * and a wait by the time between two switches, so this lays the samples out in time for it.
 * A sample takes the state that its thread has when that next one comes, so where there are waits a
 * thread does one thing at a time, and its CPU is handed on before it is switched out. */
#include <stdlib.h>

#include "base/file.h"
#include "report/format/format.h"
#include "report/format/perfview_text.h"

enum {
    /* Entries held for sorting. A wait arrives at its end, long after its place in the text. */
    ARRIVALS_HELD = 1 << 18,
    LINES_HELD = 1 << 12,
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
};

struct entry {
    u64 time;
    u64 length;
    u32 source;
    u32 depth;
    const u32 *frames; /* see keep_frames */
    u32 cpu;           /* until it is placed, -1 if it was not recorded */
    enum step step;
};

struct heap {
    struct entry *entries; /* the earliest first */
    size_t count;
    size_t capacity;
};

struct perfview {
    struct view *view;
    struct heap arrivals; /* samples and waits, until they can be placed in order */
    struct heap placed;
    struct map busy_until;   /* by CPU; 0 once it is idle */
    struct map last_spare;   /* by tid: the CPU that it was last given, plus 1 */
    struct map thread_until; /* by tid: the end of what it last did */
    u32 trace;
    u64 shift; /* puts a trace after the one before */
    u64 latest;
    struct lines threads, events, frames, switches;
};

static bool precedes(const struct entry *a, const struct entry *b)
{
    return a->time != b->time ? a->time < b->time : a->step < b->step;
}

static void push(struct heap *heap, struct entry entry, enum step step, u64 time)
{
    entry.step = step;
    entry.time = time;
    if (heap->count == heap->capacity)
        GROW(heap->entries, heap->capacity, heap->count + 1);
    size_t at = heap->count++;
    for (; at && precedes(&entry, &heap->entries[(at - 1) / 2]); at = (at - 1) / 2)
        heap->entries[at] = heap->entries[(at - 1) / 2];
    heap->entries[at] = entry;
}

static struct entry pop(struct heap *heap)
{
    struct entry *entries = heap->entries, first = entries[0], last = entries[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && precedes(&entries[child + 1], &entries[child]);
        if (!precedes(&entries[child], &last))
            break;
        entries[at] = entries[child];
    }
    entries[at] = last;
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

    for (size_t i = 0; i < entry->depth && !idle; i++)
        lines_put(out, &state->frames, entry->frames[i], perfview_make_frame, profile);
    buf_puts(out, idle ? "\t0 idle (idle)\n\n" : "\n");
}

/* Among waits many entries are held, and they share their stacks. Otherwise few are, and a table of
 * all stacks would only grow: each sample then has a copy until it is printed. */
static const u32 *keep_frames(struct profile *profile, const struct profile_sample *sample)
{
    size_t size = sample->depth * sizeof(u32);
    if (!profile->has_waits)
        return xmemdup(sample->frames, size);
    return profile_stack(profile, intern_add(&profile->stacks, sample->frames, size), &size);
}

static void release_frames(const struct perfview *state, const struct entry *entry)
{
    if (!state->view->profile->has_waits && entry->step == STEP_SAMPLE)
        free((void *)entry->frames);
}

static void print_next(struct perfview *state)
{
    struct entry entry = pop(&state->placed);
    if (entry.step == STEP_IDLE_IF_LAST) {
        u64 *until = &map_put(&state->busy_until, entry.cpu)->number;
        if (*until != entry.time)
            return;
        *until = 0;
    }
    print(state, &entry);
    release_frames(state, &entry);
}

/* Samples come a little early or late, and that much is neither a gap nor a clash. */
static u64 jitter(const struct entry *entry)
{
    return entry->length / 4;
}

/* Among waits, a thread's samples have been made to meet exactly. */
static u64 slack(const struct perfview *state, const struct entry *entry)
{
    return state->view->profile->has_waits ? 0 : jitter(entry);
}

static bool is_free(const struct perfview *state, u32 cpu, const struct entry *entry)
{
    const struct map_slot *until = map_find(&state->busy_until, cpu);
    return !until || until->number <= entry->time + slack(state, entry);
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
    if (*until && *until + slack(state, &entry) < entry.time)
        push(&state->placed, entry, STEP_IDLE, *until);
    else if (*until && state->view->profile->sources[entry.source].period_unit != UNIT_NANOSECONDS)
        entry.time = *until; /* or a long sample would take much of a short one's weight */
    *until = entry.time + entry.length;
    push(&state->placed, entry, STEP_SAMPLE, entry.time);
    push(&state->placed, entry, STEP_IDLE_IF_LAST, *until);
}

/* Sums of short waits overlap each other, and the samples between them. */
static void place(struct perfview *state, struct entry entry)
{
    const struct profile *profile = state->view->profile;
    s32 tid = profile->sources[entry.source].tid;
    if (profile->has_waits) {
        u64 *until = &map_put(&state->thread_until, (u32)tid)->number;
        if (*until && entry.time < *until + MIN(jitter(&entry), NS_PER_MS))
            entry.time = *until;
        *until = entry.time + entry.length;
    }
    if (entry.step == STEP_SAMPLE) {
        add_running(state, entry, (s32)entry.cpu, tid);
        return;
    }
    entry.cpu = (u32)MAX((s32)entry.cpu, 0);
    push(&state->placed, entry, STEP_SWITCH_OUT, entry.time);
    push(&state->placed, entry, STEP_SWITCH_IN, entry.time + entry.length);
}

/* What lies ahead of the latest arrival stays: a later one may belong before it. */
static void place_all_but(struct perfview *state, size_t held)
{
    while (state->arrivals.count > held && output_drain(state->view->out)) {
        struct entry entry = pop(&state->arrivals);
        place(state, entry);
        while (state->placed.count > LINES_HELD &&
               state->placed.entries[0].time + NS_PER_MS < entry.time)
            print_next(state);
    }
}

static bool take_sample(void *context, const struct profile_sample *sample)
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
        .depth = (u32)sample->depth,
        .frames = keep_frames(profile, sample),
        .cpu = (u32)sample->cpu,
    };
    state->latest = MAX(state->latest, entry.time + entry.length);
    push(&state->arrivals, entry, source->state == STATE_RUNNING ? STEP_SAMPLE : STEP_SWITCH_OUT,
         entry.time);
    size_t held = backlog_limit(ARRIVALS_HELD * sizeof entry) / sizeof entry;
    place_all_but(state, profile->has_waits ? held : 0);
    return output_drain(view->out);
}

static void free_heap(const struct perfview *state, struct heap *heap)
{
    for (size_t i = 0; i < heap->count; i++)
        release_frames(state, &heap->entries[i]);
    free(heap->entries);
}

static void finish(struct view *view)
{
    struct perfview *state = view->state;
    if (!state)
        return;
    place_all_but(state, 0);
    while (state->placed.count && output_drain(view->out))
        print_next(state);
    free_heap(state, &state->arrivals);
    free_heap(state, &state->placed);
    map_free(&state->busy_until);
    map_free(&state->last_spare);
    map_free(&state->thread_until);
    lines_free(&state->threads);
    lines_free(&state->events);
    lines_free(&state->frames);
    lines_free(&state->switches);
    free(state);
}

const struct format format_perfview = {
    .name = "perfview",
    .summary = "the text that PerfView reads",
    .extensions = {".data.txt"},
    .traits = FORMAT_LENGTHS,
    .addresses = ADDRESS_UNNAMED,
    .sink = take_sample,
    .write = finish,
};
