/* One pass over the samples: which have a name and a whole stack, and why the others do not. */
#include <errno.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/text.h"
#include "report/profile/events.h"
#include "report/verdict/shares.h"
#include "report/verdict/verdict.h"
#include "runtime/names/address.h"
#include "stream/memory/change.h"
#include "stream/sample.h"
#include "stream/sideband.h"
#include "symbols/naming/symbolize.h"
#include "symbols/store/store.h"
#include "symbols/unwind/whole.h"

enum {
    KERNEL_CHAIN_LIMIT = 127, /* the default of kernel.perf_event_max_stack */
    YES = 1,                  /* cached answers, where 0 is none yet */
    NO = 2,
};

enum tally {
    TALLY_NAMED,
    TALLY_WHOLE,
    TALLY_SHORTFALLS, /* and on, one for each */
};

struct counter {
    struct verdict *verdict;
    const char *store;
    struct symbolizer *symbolizer;
    struct whole_judge *judge;
    struct losses losses;
    struct shares shares;
    double folded_weight;
    size_t event; /* of the sample in hand */
    u64 period;
    u8 *root_by_symbol;
    size_t root_capacity;
    struct map root_by_place;
    struct map stored_by_image;
    struct map shortfall_by_image; /* index + 1 */
    struct map shortfall_by_module;
};

/* What a sample's frames came to. */
struct walk {
    struct whole_tally tally;
    size_t depth;
    const struct image *outermost; /* of the last user frame that is mapped */
};

static struct process_total *total_of(struct verdict *verdict, const struct process *process)
{
    if (process->index >= verdict->process_capacity)
        GROW(verdict->processes, verdict->process_capacity, process->index + 1);
    verdict->processes[process->index].process = process;
    return &verdict->processes[process->index];
}

static const struct runtime *runtime_of(struct verdict *verdict, const struct process *process)
{
    struct process_total *total = total_of(verdict, process);
    const struct interval *mapping = ivmap_from(&process->mappings, 0);
    for (; !total->runtime_known && mapping; mapping = ivmap_from(&process->mappings, mapping->end))
        total->runtime = runtime_foremost(
            total->runtime, runtime_of_file(((const struct image *)mapping->value)->path));
    total->runtime_known = true;
    return total->runtime;
}

static const char *module_of(const struct image *image)
{
    if (!image)
        return "[unknown]";
    const char *path = image->kind == IMAGE_KERNEL ? "[kernel.kallsyms]" : image->path;
    /* idinject's way to keep perf from confusing two files that had one path. */
    while (starts_with(path, "/./"))
        path += 2;
    return path;
}

/* One module is several images if its mappings were recorded with different inodes. */
static size_t row_of(struct counter *counter, struct shortfall row)
{
    struct verdict *verdict = counter->verdict;
    u64 key = XXH3_64bits_withSeed(row.id.bytes, row.id.size,
                                   (u64)runtime_number(row.runtime) << 8 | row.flaw);
    struct map_slot *slot = map_put(&counter->shortfall_by_module,
                                    XXH3_64bits_withSeed(row.module, strlen(row.module), key));
    if (!slot->number) {
        GROW(verdict->shortfalls, verdict->shortfall_capacity, verdict->shortfall_count + 1);
        verdict->shortfalls[verdict->shortfall_count++] = row;
        slot->number = verdict->shortfall_count;
    }
    return slot->number;
}

static void add_to(struct counter *counter, size_t tally)
{
    shares_add_to(&counter->shares, tally, counter->event, counter->period);
}

static void add_shortfall(struct counter *counter, enum flaw flaw, const struct runtime *runtime,
                          const struct image *image)
{
    u64 key = (u64)(image ? image->index + 1 : 0) << 16 | runtime_number(runtime) << 8 | flaw;
    struct map_slot *slot = map_put(&counter->shortfall_by_image, key);
    if (!slot->number)
        slot->number = row_of(counter, (struct shortfall){
                                           .flaw = flaw,
                                           .runtime = runtime,
                                           .module = module_of(image),
                                           .id = image ? image->id : (struct build_id){0},
                                       });
    counter->verdict->shortfalls[slot->number - 1].samples++;
    add_to(counter, TALLY_SHORTFALLS + slot->number - 1);
}

static bool is_stored(struct counter *counter, const struct image *image)
{
    struct map_slot *slot = map_put(&counter->stored_by_image, image->index);
    enum store_part part = image->kind == IMAGE_VDSO ? STORE_VDSO : STORE_ELF;
    if (!slot->number)
        slot->number = image->id.size && store_has(counter->store, &image->id, part) ? YES : NO;
    return slot->number == YES;
}

static bool holds_jit_code(const struct image *image)
{
    return image->kind == IMAGE_ANONYMOUS || runtime_of_image(image->path) ||
           runtime_file_role(image->path, NULL) == FILE_COMPILED;
}

/* Whether the leaf is an interpreter's own, and so is charged to a script's function. */
static bool is_for_script(const struct frames *leaf, const struct image *image)
{
    bool has_script = false;
    for (struct frames caller = *leaf; !has_script && frames_next(&caller);)
        has_script = address_is_made_up(caller.address);
    return has_script && image && runtime_file_role(image->path, NULL) == FILE_INTERPRETER;
}

static void count_leaf(struct counter *counter, const struct process *process,
                       const struct frames *leaf, const struct symbol *symbol)
{
    const struct image *image = symbol ? symbol->image : NULL;
    if (!symbol)
        add_shortfall(counter, UNNAMED_GUEST, NULL, NULL);
    else if (symbol->name || is_for_script(leaf, image))
        add_to(counter, TALLY_NAMED);
    else if (leaf->kernel)
        add_shortfall(counter, UNNAMED_KERNEL, NULL, image);
    else if (!image)
        add_shortfall(counter, UNNAMED_UNMAPPED, NULL, NULL);
    else if (holds_jit_code(image))
        add_shortfall(counter, UNNAMED_JIT, runtime_of(counter->verdict, process), image);
    else
        add_shortfall(counter, is_stored(counter, image) ? UNNAMED_STRIPPED : UNNAMED_MISSING, NULL,
                      image);
}

static u8 judge_place(struct counter *counter, struct place place, bool kernel)
{
    const struct symbol *symbol = place.symbol;
    bool root =
        (!kernel && symbol->name && runtime_is_root(symbol->name)) ||
        whole_is_root(counter->judge, kernel, symbol->name, symbol->image, place.file_offset);
    return root ? YES : NO;
}

static bool is_root(struct counter *counter, struct place place, bool kernel)
{
    const struct symbol *symbol = place.symbol;
    if (symbol->name) {
        if (symbol->index >= counter->root_capacity)
            GROW(counter->root_by_symbol, counter->root_capacity, symbol->index + 1);
        u8 *answer = &counter->root_by_symbol[symbol->index];
        *answer = *answer ? *answer : judge_place(counter, place, kernel);
        return *answer == YES;
    }
    if (symbol->kind != CODE_NATIVE)
        return false;
    u64 key = (u64)symbol->index << 40 ^ place.file_offset;
    struct map_slot *slot = map_put(&counter->root_by_place, key);
    slot->number = slot->number ? slot->number : judge_place(counter, place, kernel);
    return slot->number == YES;
}

static struct walk count_frames(struct counter *counter, const struct process *process,
                                const struct sample *sample)
{
    struct walk walk = {0};
    for (struct frames frames = frames_of(sample); frames_next(&frames); walk.depth++) {
        struct place place = {0};
        if (!frames.guest)
            place = symbolize(counter->symbolizer, process, frames.address - frames.is_return,
                              frames.kernel);
        if (!walk.depth)
            count_leaf(counter, process, &frames, place.symbol);
        if (!place.symbol)
            continue;
        whole_add(&walk.tally, frames.kernel, is_root(counter, place, frames.kernel));
        if (!frames.kernel && place.symbol->image)
            walk.outermost = place.symbol->image;
        if (walk.tally.has_user && whole_stack(&walk.tally, sample->misc))
            break;
    }
    return walk;
}

static enum flaw why_broken(struct verdict *verdict, const struct process *process,
                            const struct stream_event *event, const struct sample *sample,
                            const struct walk *walk)
{
    const struct perf_event_attr *attr = &event->attr;
    enum walk_end end = whole_walk_end(sample->misc);
    if (sample->stack.size)
        return BROKEN_NOT_WALKED;
    if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN))
        return BROKEN_NO_CHAIN;
    if (!walk->tally.has_user)
        return BROKEN_KERNEL_ONLY;
    if (end == WALK_SKIPPED)
        return BROKEN_SKIPPED;
    if (end == WALK_ALT_STACK)
        return BROKEN_ALT_STACK;
    if (end == WALK_CUT)
        return event_is_of_objects(event) ? BROKEN_REPORTED : BROKEN_SNAPSHOT;
    if (end == WALK_NONE &&
        walk->depth >= (attr->sample_max_stack ? attr->sample_max_stack : KERNEL_CHAIN_LIMIT))
        return BROKEN_CHAIN_LIMIT;
    const struct runtime *runtime = runtime_of(verdict, process);
    if (end == WALK_RUNTIME ||
        (walk->outermost && holds_jit_code(walk->outermost) && runtime && runtime->stacks_fix))
        return BROKEN_RUNTIME;
    return end == WALK_NONE    ? BROKEN_FRAME_POINTER
           : end == WALK_FAULT ? BROKEN_FAULT
                               : BROKEN_NO_CFI;
}

/* NULL where the remedy is that for native code. */
static const struct runtime *runtime_at_fault(struct verdict *verdict,
                                              const struct process *process, enum flaw flaw)
{
    if (flaw != BROKEN_RUNTIME && flaw != BROKEN_SKIPPED && flaw != BROKEN_SNAPSHOT)
        return NULL;
    const struct runtime *runtime = runtime_of(verdict, process);
    /* Frame pointers do not help a runtime whose frames are read from the snapshot. */
    return flaw != BROKEN_SNAPSHOT || (runtime && runtime->snapshot_size) ? runtime : NULL;
}

static bool is_stackless_wait(const struct stream_event *event, const struct sample *sample)
{
    struct frames frames = frames_of(sample);
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           event->attr.config == PERF_COUNT_SW_BPF_OUTPUT && frames_next(&frames) &&
           !frames.address;
}

static void count_sample(struct counter *counter, const struct stream_event *event,
                         const struct sample *sample)
{
    struct verdict *verdict = counter->verdict;
    const struct process *process = tasks_sampled_thread(verdict->tasks, sample)->process;
    if (event->index >= verdict->event_capacity)
        GROW(verdict->event_samples, verdict->event_capacity, event->index + 1);
    verdict->event_samples[event->index]++;
    total_of(verdict, process)->samples++;
    if (!verdict->samples++ || sample->who.time < verdict->first_time)
        verdict->first_time = sample->who.time;
    verdict->last_time = MAX(verdict->last_time, sample->who.time);
    if (!verdict->accounts.event_chosen)
        noted_choose_event(&verdict->accounts, reader_header(verdict->reader));
    noted_add_sample(&verdict->accounts, event, sample);
    if (is_stackless_wait(event, sample)) {
        verdict->stackless_waits++;
        return;
    }
    counter->event = event->index;
    counter->period = sample->period;
    if (event->attr.type == PERF_TYPE_RAW && strcmp(event->name, EVENT_FOLDED) == 0)
        counter->folded_weight +=
            (double)sample->period / (double)MAX(event->attr.sample_period, 1);
    shares_add_sample(&counter->shares, event->index, sample->period);
    struct walk walk = count_frames(counter, process, sample);
    if (whole_stack(&walk.tally, sample->misc)) {
        add_to(counter, TALLY_WHOLE);
        return;
    }
    enum flaw flaw = why_broken(verdict, process, event, sample, &walk);
    add_shortfall(counter, flaw, runtime_at_fault(verdict, process, flaw), walk.outermost);
}

static void count_record(struct counter *counter, const struct record *record)
{
    struct verdict *verdict = counter->verdict;
    struct sample sample;
    if (record->type == PERF_RECORD_SAMPLE) {
        if (sample_parse(record, &sample))
            count_sample(counter, record->event, &sample);
        else
            verdict->unreadable++;
    } else if (record->type == PERF_RECORD_THROTTLE) {
        /* The kernel's budget is per tick, so it also throttles a CPU whose tick has stopped. */
        verdict->throttled++;
        verdict->throttled_busy += record_who(record).pid != 0;
    } else {
        verdict->begun_threads += record->type == PERF_RECORD_FORK && record->time;
        verdict->ended_threads += record->type == PERF_RECORD_EXIT;
        tasks_apply(verdict->tasks, record);
        symbolizer_apply(counter->symbolizer, record);
        losses_add(&counter->losses, record);
    }
}

static int descending(u64 a, u64 b)
{
    return (a < b) - (a > b);
}

static int compare_shortfalls(const void *a, const void *b)
{
    const struct shortfall *left = a, *right = b;
    int order = (left->weight < right->weight) - (left->weight > right->weight);
    return order ? order : strcmp(left->module, right->module);
}

static int compare_processes(const void *a, const void *b)
{
    const struct process_total *left = a, *right = b;
    int order = descending(left->samples, right->samples);
    return order ? order : descending(right->process->index, left->process->index);
}

static void weigh(struct verdict *verdict, const struct shares *shares)
{
    verdict->named = shares_weight(shares, TALLY_NAMED);
    verdict->whole = shares_weight(shares, TALLY_WHOLE);
    for (size_t i = 0; i < verdict->shortfall_count; i++)
        verdict->shortfalls[i].weight = shares_weight(shares, TALLY_SHORTFALLS + i);
}

/* A line of folded stacks is one record, and stands for as many samples as its weight. */
static void count_folded_weights(struct verdict *verdict, double total)
{
    double factor = (double)MAX(rounded(total), 1) / (double)verdict->samples;
    verdict->samples = verdict->event_samples[0] = MAX(rounded(total), 1);
    verdict->named *= factor;
    verdict->whole *= factor;
    for (size_t i = 0; i < verdict->shortfall_count; i++) {
        verdict->shortfalls[i].weight *= factor;
        verdict->shortfalls[i].samples = rounded(verdict->shortfalls[i].weight);
    }
    for (size_t i = 0; i < verdict->process_capacity; i++)
        verdict->processes[i].samples = verdict->processes[i].samples ? verdict->samples : 0;
}

static void put_in_order(struct verdict *verdict)
{
    for (size_t i = 0; i < verdict->process_capacity; i++)
        if (verdict->processes[i].samples)
            verdict->processes[verdict->process_count++] = verdict->processes[i];
    if (verdict->process_count)
        qsort(verdict->processes, verdict->process_count, sizeof *verdict->processes,
              compare_processes);
    if (verdict->shortfall_count)
        qsort(verdict->shortfalls, verdict->shortfall_count, sizeof *verdict->shortfalls,
              compare_shortfalls);
}

int verdict_count(struct verdict *verdict, const char *path, const char *store, struct error *err)
{
    verdict->reader = reader_open(path, err);
    if (!verdict->reader)
        return -EIO;
    reader_sort(verdict->reader);
    reader_set_quiet(verdict->reader);
    verdict->tasks = tasks_new();
    const struct symbolize_options options = {.store = store,
                                              .without_tier = runtime_name_without_tier};
    struct counter counter = {
        .verdict = verdict,
        .store = store,
        .symbolizer = symbolizer_new(verdict->tasks, &options),
        .judge = whole_judge_new(store),
    };
    struct record record;
    int status;
    while ((status = reader_next(verdict->reader, &record, err)) > 0)
        count_record(&counter, &record);

    verdict->lost = losses_total(&counter.losses);
    GROW(verdict->event_samples, verdict->event_capacity,
         reader_header(verdict->reader)->event_count + 1);
    if (!verdict->accounts.event_chosen)
        noted_choose_event(&verdict->accounts, reader_header(verdict->reader));
    weigh(verdict, &counter.shares);
    if (counter.folded_weight > 0)
        count_folded_weights(verdict, counter.folded_weight);
    put_in_order(verdict);
    shares_free(&counter.shares);
    map_free(&counter.shortfall_by_image);
    map_free(&counter.shortfall_by_module);
    map_free(&counter.stored_by_image);
    map_free(&counter.root_by_place);
    free(counter.root_by_symbol);
    whole_judge_free(counter.judge);
    symbolizer_free(counter.symbolizer);
    return status;
}
