#include "runtime/dotnet/nettrace/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"

/* The runtime's event ids. */
enum {
    GC_START = 1,
    RESTART_END = 3,
    SUSPEND_END = 8,
    SUSPEND_BEGIN = 9,
    EXCEPTION_THROWN = 80,
    CONTENTION_STOP = 91,
    METHOD_LOAD = 141,
    METHOD_LOAD_VERBOSE = 143,
    ASSEMBLY_LOAD = 154,
};

enum {
    SUSPEND_FOR_GC = 1,
    SUSPEND_FOR_GC_PREPARATION = 6,
    GC_BACKGROUND = 1,
    GC_INDUCED_REASONS = 1 << 1 | 1 << 7 | 1 << 10 | 1 << 17,
    KINDS_SHOWN = 10,
    MESSAGE_SHOWN = 100,
};

struct pauses {
    u64 *lengths;
    size_t count;
    size_t capacity;
    u64 total;
    u64 longest;
    u64 longest_start;
};

static void add_collection(struct summary *summary, struct cursor in)
{
    cursor_u32(&in); /* its number */
    u32 generation = cursor_u32(&in), reason = cursor_u32(&in), type = cursor_u32(&in);
    summary->collections[MIN(generation, GENERATIONS - 1)]++;
    summary->induced += reason < 32 && GC_INDUCED_REASONS >> reason & 1;
    summary->background += type == GC_BACKGROUND;
}

static void add_step(struct summary *summary, const struct event *event)
{
    struct cursor in = event->payload;
    u32 reason = cursor_u32(&in);
    GROW(summary->steps, summary->step_capacity, summary->step_count + 1);
    summary->steps[summary->step_count++] =
        (struct suspension_step){event->time, event->thread, event->type->id,
                                 reason == SUSPEND_FOR_GC || reason == SUSPEND_FOR_GC_PREPARATION};
}

static u32 take_string(struct cursor *in, struct intern *table)
{
    struct buf text = {0};
    take_utf16(in, &text);
    u32 id = intern_string(table, buf_cstr(&text));
    buf_free(&text);
    return id;
}

static void add_exception(struct summary *summary, struct cursor in)
{
    u32 id = take_string(&in, &summary->types);
    GROW(summary->kinds, summary->kind_capacity, (size_t)id + 1);
    struct exception_kind *kind = &summary->kinds[id];
    if (!kind->count++) {
        u32 message = take_string(&in, &summary->messages);
        kind->type = intern_get(&summary->types, id);
        kind->message = intern_get(&summary->messages, message);
    }
    summary->exceptions++;
}

static void add_contention(struct summary *summary, struct cursor in)
{
    double ns;
    cursor_take(&in, sizeof(u8) + sizeof(u16)); /* flags, and the runtime's instance */
    cursor_copy(&in, &ns, sizeof ns);
    summary->contentions++;
    summary->contention_ns += ns > 0 ? ns : 0;
}

void summary_add(struct summary *summary, const struct events *events)
{
    for (size_t i = 0; i < events->batch_count; i++) {
        const struct event *event = &events->batch[i];
        u32 id = event->type->of_runtime ? event->type->id : 0;
        if (id == GC_START)
            add_collection(summary, event->payload);
        else if (id == SUSPEND_BEGIN || id == SUSPEND_END || id == RESTART_END)
            add_step(summary, event);
        else if (id == EXCEPTION_THROWN)
            add_exception(summary, event->payload);
        else if (id == CONTENTION_STOP)
            add_contention(summary, event->payload);
        summary->methods += id == METHOD_LOAD || id == METHOD_LOAD_VERBOSE;
        summary->assemblies += id == ASSEMBLY_LOAD;
    }
}

static int compare_numbers(const void *a, const void *b)
{
    u64 left = *(const u64 *)a, right = *(const u64 *)b;
    return (left > right) - (left < right);
}

static int compare_steps(const void *a, const void *b)
{
    const struct suspension_step *left = a, *right = b;
    int order = compare_numbers(&left->time, &right->time);
    return order ? order : (int)right->id - (int)left->id;
}

static int compare_kinds(const void *a, const void *b)
{
    const struct exception_kind *left = a, *right = b;
    int order = compare_numbers(&right->count, &left->count);
    return order ? order : strcmp(left->type, right->type);
}

static void add_pause(struct pauses *pauses, u64 start, u64 end)
{
    GROW(pauses->lengths, pauses->capacity, pauses->count + 1);
    pauses->lengths[pauses->count++] = end - start;
    pauses->total += end - start;
    if (end - start > pauses->longest) {
        pauses->longest = end - start;
        pauses->longest_start = start;
    }
}

/* Several threads may ask to suspend the others at once, and the one that gets to finish holds the
 * pause. Any thread may end it: a background collection is started by one and resumed by another.
 */
static struct pauses find_pauses(struct summary *summary)
{
    struct pauses pauses = {0};
    struct map asking = {0};
    const struct suspension_step *holder = NULL;
    u64 last_end = 0;
    if (summary->step_count)
        qsort(summary->steps, summary->step_count, sizeof *summary->steps, compare_steps);
    for (size_t i = 0; i < summary->step_count; i++) {
        struct suspension_step *step = &summary->steps[i];
        if (step->id == SUSPEND_BEGIN) {
            map_put(&asking, step->thread)->pointer = step;
            continue;
        }
        if (holder && holder->for_gc)
            add_pause(&pauses, MAX(holder->time, last_end), step->time);
        if (holder)
            last_end = step->time;
        holder = step->id == SUSPEND_END ? map_get(&asking, step->thread) : NULL;
        if (holder)
            map_remove(&asking, step->thread);
    }
    map_free(&asking);
    return pauses;
}

static void print_pauses(struct summary *summary, u64 duration, struct buf *out)
{
    struct pauses pauses = find_pauses(summary);
    if (!pauses.count)
        return;
    qsort(pauses.lengths, pauses.count, sizeof *pauses.lengths, compare_numbers);
    u64 median = pauses.lengths[pauses.count / 2];
    buf_printf(out, "  GC pauses       %zu, %.2f ms in all (%.1f%% of the time)\n", pauses.count,
               (double)pauses.total / NS_PER_MS,
               100.0 * (double)pauses.total / (double)MAX(duration, 1));
    buf_printf(out, "                  median %.2f ms, longest %.2f ms (at %.3f s)\n",
               (double)median / NS_PER_MS, (double)pauses.longest / NS_PER_MS,
               (double)pauses.longest_start / NS_PER_SECOND);
    free(pauses.lengths);
}

static void print_collections(const struct summary *summary, struct buf *out)
{
    const u64 *by_generation = summary->collections;
    u64 all = by_generation[0] + by_generation[1] + by_generation[2];
    buf_printf(out, "  GC collections  %" PRIu64, all);
    if (all)
        buf_printf(out,
                   " (gen0 %" PRIu64 ", gen1 %" PRIu64 ", gen2 %" PRIu64 "; %" PRIu64
                   " induced, %" PRIu64 " in the background)",
                   by_generation[0], by_generation[1], by_generation[2], summary->induced,
                   summary->background);
    buf_u8(out, '\n');
}

static void print_exceptions(struct summary *summary, struct buf *out)
{
    size_t count = summary->types.count;
    buf_printf(out, "  exceptions      %" PRIu64 "\n", summary->exceptions);
    if (count)
        qsort(summary->kinds, count, sizeof *summary->kinds, compare_kinds);
    for (size_t i = 0; i < MIN(count, KINDS_SHOWN); i++) {
        const struct exception_kind *kind = &summary->kinds[i];
        char *message = xstrndup(kind->message, MIN(strcspn(kind->message, "\r\n"), MESSAGE_SHOWN));
        buf_printf(out, "  %14" PRIu64 "  ", kind->count);
        text_clean(out, kind->type);
        buf_puts(out, *message ? ": " : "");
        text_clean(out, message);
        buf_puts(out, strcmp(message, kind->message) != 0 ? "...\n" : "\n");
        free(message);
    }
    if (count > KINDS_SHOWN)
        buf_printf(out, "                  and %zu more types\n", count - KINDS_SHOWN);
}

void summary_print(struct summary *summary, const struct events *events, u32 pid, struct buf *out)
{
    buf_printf(out, ".NET events of process %u: %" PRIu64 " in %.1f s\n", pid, events->count,
               (double)events->last_time / NS_PER_SECOND);
    print_collections(summary, out);
    print_pauses(summary, events->last_time, out);
    print_exceptions(summary, out);
    if (summary->contentions)
        buf_printf(out, "  lock waits      %" PRIu64 ", %.2f ms in all\n", summary->contentions,
                   summary->contention_ns / NS_PER_MS);
    if (summary->methods)
        buf_printf(out, "  methods loaded  %" PRIu64 "\n", summary->methods);
    if (summary->assemblies)
        buf_printf(out, "  assemblies      %" PRIu64 " loaded\n", summary->assemblies);
    if (events->lost)
        buf_printf(out, "  lost            %" PRIu64 " events, so these counts may be too low\n",
                   events->lost);
}

void summary_free(struct summary *summary)
{
    free(summary->steps);
    free(summary->kinds);
    intern_free(&summary->types);
    intern_free(&summary->messages);
    *summary = (struct summary){0};
}
