#include "resolve.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <xxhash.h>

#include "base/notes.h"
#include "base/text.h"
#include "jitlog/jitlog.h"
#include "store/store.h"
#include "tally.h"
#include "tasks/tasks.h"

enum {
    VIEWS_MAX = 8,
    FIRST_SYMBOL_OFFSET = 0x1000,
    SYMBOL_ALIGNMENT = 16,
};

/* What an image is to us, in its `user` field. */
enum ground {
    GROUND_UNKNOWN,
    GROUND_NATIVE,  /* it has names of its own */
    GROUND_JIT,     /* only a log can name it */
    GROUND_PROGRAM, /* native, but a single-file .NET program carries its assemblies inside */
    GROUND_LIBNODE, /* native, but stripped of the names of V8's built-ins, which the log has */
    GROUND_PYTHON,  /* the interpreter */
};

/* A process that may run JIT code. */
struct runner {
    struct jit_tally tally;
    struct jit_view views[VIEWS_MAX]; /* its own code, if that has been bound; then inherited */
    size_t view_count;
    struct ivmap shown; /* what our mappings have told readers so far; values are methods */
};

/* One mapping to write, before the `rank`th sample that has this time. */
struct insertion {
    u64 time;
    u32 rank;
    u32 next; /* 1 + the index of the next with this time */
    s32 pid;
    u64 start;
    u64 length;
    u64 offset;
    const struct jit_code *code; /* NULL to take a name back */
};

struct jit_plan {
    struct insertion *insertions;
    size_t count;
    size_t capacity;
    struct map by_time; /* to the index of the first left, with the samples seen in the top half */
    struct buf encoded;
};

struct resolver {
    struct jit_plan *plan;
    struct tasks *tasks;
    struct jit_code **waiting; /* captured code, by the time at which it is bound */
    size_t waiting_count;
    size_t bound_count;
    struct map given;   /* code by pid */
    struct map runners; /* the current one, by pid */
    struct jit_tallies tallies;
    u64 time;
    u32 rank;
    bool met_reuse;
};

static void release(struct resolver *resolver, struct runner *runner)
{
    runner->tally.has_log = runner->view_count;
    jit_tallies_add(&resolver->tallies, &runner->tally);
    for (size_t i = 0; i < runner->view_count; i++)
        jit_view_free(&runner->views[i]);
    ivmap_free(&runner->shown);
    runner->tally.process->user = NULL;
    free(runner);
}

static void add_view(struct runner *runner, struct jit_code *code, u64 until)
{
    if (runner->view_count < VIEWS_MAX && (code->dump.count || code->map.count))
        runner->views[runner->view_count++] = (struct jit_view){.code = code, .until = until};
}

static void bind(struct runner *runner, struct jit_code *code)
{
    struct jit_view inherited[VIEWS_MAX];
    size_t count = runner->view_count;
    memcpy(inherited, runner->views, sizeof inherited);
    runner->view_count = 0;
    runner->tally.entry = code->entry;
    u64 until = UINT64_MAX;
    for (int depth = 0; code && depth < VIEWS_MAX; depth++, code = code->parent) {
        add_view(runner, code, until);
        until = MIN(until, code->entry.forked_at);
    }
    for (size_t i = 0; i < count; i++) {
        add_view(runner, inherited[i].code, inherited[i].until);
        jit_view_free(&inherited[i]);
    }
}

static struct runner *runner_of(struct resolver *resolver, struct process *process)
{
    if (process->user)
        return process->user;
    struct runner *runner = xcalloc(1, sizeof *runner);
    runner->tally.process = process;
    process->user = runner;
    const struct runner *parent = process->forked_from ? process->forked_from->user : NULL;
    if (parent) {
        runner->tally.runtime = parent->tally.runtime;
        runner->shown = ivmap_copy(&parent->shown);
        for (size_t i = 0; i < parent->view_count; i++)
            add_view(runner, parent->views[i].code,
                     MIN(parent->views[i].until, process->start_time));
    }
    struct jit_code *given = map_get(&resolver->given, (u32)process->pid);
    if (given)
        bind(runner, given);
    struct map_slot *slot = map_put(&resolver->runners, (u32)process->pid);
    if (slot->pointer)
        release(resolver, slot->pointer);
    return slot->pointer = runner;
}

static struct process *process_of(struct resolver *resolver, s32 pid)
{
    return tasks_thread(resolver->tasks, pid, pid)->process;
}

static void bind_due(struct resolver *resolver, u64 time)
{
    while (resolver->bound_count < resolver->waiting_count &&
           resolver->waiting[resolver->bound_count]->entry.time <= time) {
        struct jit_code *code = resolver->waiting[resolver->bound_count++];
        if (!map_find(&resolver->given, (u32)code->entry.pid))
            bind(runner_of(resolver, process_of(resolver, code->entry.pid)), code);
    }
}

static enum ground ground_of(struct image *image)
{
    if (!image->user) {
        const char *leaf = path_leaf(image->path);
        enum jit_runtime runtime = jit_runtime_of_file(image->path);
        enum ground ground = GROUND_NATIVE;
        if (image->kind == IMAGE_ANONYMOUS || strcasestr(leaf, ".dll") ||
            starts_with(leaf, "memfd:doublemapper"))
            ground = GROUND_JIT;
        else if (runtime == JIT_PYTHON)
            ground = GROUND_PYTHON;
        else if (starts_with(leaf, "libnode.so"))
            ground = GROUND_LIBNODE;
        else if (image->kind == IMAGE_FILE && !strstr(leaf, ".so") &&
                 !jit_image_runtime(image->path))
            ground = GROUND_PROGRAM;
        image->user = (void *)(uintptr_t)ground;
    }
    return (enum ground)(uintptr_t)image->user;
}

static void insert(struct resolver *resolver, const struct runner *runner,
                   const struct interval *range, const struct jit_code *code)
{
    struct jit_plan *plan = resolver->plan;
    GROW(plan->insertions, plan->capacity, plan->count + 1);
    plan->insertions[plan->count++] = (struct insertion){
        .time = resolver->time,
        .rank = resolver->rank,
        .pid = runner->tally.process->pid,
        .start = range->start,
        .length = range->end - range->start,
        .offset = range->offset,
        .code = code,
    };
}

/* Where the method lies in its owner's symbol file; 0 if its name cannot be read. */
static u64 symbol_offset(struct jit_code *code, struct jit_method *method)
{
    struct symtab *symbols = &code->symbols;
    if (!method->symbol) {
        const char *name = journal_name(code->journal, method->name_at, method->name_size);
        if (!name)
            return 0;
        const struct symtab_entry *last =
            symbols->count ? &symbols->entries[symbols->count - 1] : NULL;
        u64 end = last ? last->start + last->size : FIRST_SYMBOL_OFFSET;
        symtab_add(symbols, end + -end % SYMBOL_ALIGNMENT, method->size, name, method->name_size);
        method->symbol = symbols->count;
    }
    return symbols->entries[method->symbol - 1].start;
}

/* Our mapping must not hide a neighbour that has names of its own. */
static void clip(struct interval *range, const struct ivmap *mappings, u64 address)
{
    const struct interval *other;
    for (u64 at = range->start; (other = ivmap_from(mappings, at)) && other->start < range->end;) {
        at = other->end;
        if (other->start > address) {
            range->end = other->start;
        } else if (other->end <= address) {
            range->start = other->end;
        } else {
            range->start = MAX(range->start, other->start);
            range->end = MIN(range->end, other->end);
        }
    }
}

/* Makes readers see the right name at the address, or none. Returns whether it has one. Sets
 * `contested` if a perf map lists several methods there. */
static bool show(struct resolver *resolver, struct runner *runner, u64 address, bool *contested)
{
    const struct interval *shown = ivmap_find(&runner->shown, address);
    for (size_t i = 0; i < runner->view_count; i++) {
        struct jit_code *code = runner->views[i].code;
        struct jit_hit hit;
        bool found = jit_view_find(&runner->views[i], address, resolver->time, &hit);
        *contested |= hit.contested;
        if (!found)
            continue;
        if (shown && shown->value == hit.method)
            return true;
        u64 offset = symbol_offset(code, hit.method);
        if (!offset)
            break;
        struct interval range = {hit.start, hit.end, 0, hit.method};
        clip(&range, &runner->tally.process->mappings, address);
        range.offset = offset + (range.start - hit.method->start);
        ivmap_put(&runner->shown, range);
        insert(resolver, runner, &range, code);
        resolver->met_reuse |= hit.reused;
        if (!code->entry.runtime)
            code->entry.runtime = runner->tally.runtime;
        return true;
    }
    if (shown) {
        insert(resolver, runner, shown, NULL);
        ivmap_erase(&runner->shown, shown->start, shown->end);
    }
    return false;
}

static void take_frames(struct resolver *resolver, struct runner *runner,
                        const struct sample *sample)
{
    struct jit_tally *tally = &runner->tally;
    bool named = false;
    bool unnamed = false;
    bool interpreted = false;
    bool is_leaf = true;
    for (struct frames frames = frames_of(sample); frames_next(&frames);) {
        if (frames.kernel || frames.guest)
            continue;
        u64 address = frames.address - frames.is_return;
        const struct interval *mapping = ivmap_find(&tally->process->mappings, address);
        enum ground ground = mapping ? ground_of(mapping->value) : GROUND_UNKNOWN;
        interpreted |= ground == GROUND_PYTHON;
        if (ground == GROUND_UNKNOWN || ground == GROUND_JIT || ground == GROUND_LIBNODE ||
            (ground == GROUND_PROGRAM && tally->runtime == JIT_DOTNET)) {
            bool contested = false;
            bool found = show(resolver, runner, address, &contested);
            bool lacking = !found && !contested && ground == GROUND_JIT;
            named |= found;
            unnamed |= lacking;
            tally->unnamed_leaves += is_leaf && lacking;
            tally->contested += is_leaf && contested;
        }
        is_leaf = false;
    }
    tally->samples++;
    tally->named += named;
    tally->unnamed += unnamed;
    tally->interpreted += interpreted;
}

static void take_sample(struct resolver *resolver, const struct record *record)
{
    resolver->rank =
        resolver->tallies.samples++ && record->time == resolver->time ? resolver->rank + 1 : 0;
    resolver->time = record->time;
    struct sample sample;
    if (!sample_parse(record, &sample))
        return;
    bind_due(resolver, record->time);
    struct process *process =
        tasks_thread(resolver->tasks, sample.who.pid, sample.who.tid)->process;
    if (process->user || map_find(&resolver->given, (u32)process->pid))
        take_frames(resolver, runner_of(resolver, process), &sample);
}

static void take_mapping(struct resolver *resolver, const struct mmap_record *mmap)
{
    enum jit_runtime runtime = jit_runtime_of_file(mmap->path);
    struct process *process = process_of(resolver, mmap->pid);
    if (!process->user && !runtime && !jit_code_is_anonymous(mmap))
        return;
    struct runner *runner = runner_of(resolver, process);
    if (runtime && (!runner->tally.runtime || runtime < runner->tally.runtime))
        runner->tally.runtime = runtime;
    /* A stream that has been through here before. */
    runner->tally.named += jit_image_runtime(mmap->path) != JIT_NONE;
    ivmap_erase(&runner->shown, mmap->start, mmap->start + MIN(mmap->length, ~mmap->start));
}

static void take_sideband(struct resolver *resolver, const struct record *record)
{
    struct mmap_record mmap;
    struct task_record task;
    if (record->time)
        bind_due(resolver, record->time - 1);
    tasks_apply(resolver->tasks, record);
    if (mmap_parse(record, &mmap) && mmap.pid > 0) {
        take_mapping(resolver, &mmap);
    } else if (record->type == PERF_RECORD_FORK && task_parse(record, &task)) {
        struct process *child = process_of(resolver, task.pid);
        if (child->forked_from &&
            (child->forked_from->user || map_find(&resolver->given, (u32)task.parent_pid))) {
            runner_of(resolver, child->forked_from);
            runner_of(resolver, child);
        }
    }
    /* A process that has ended gives its memory back, and would rebuild it for a last sample. */
    if (record->type == PERF_RECORD_EXIT && task_parse(record, &task)) {
        const struct process *process = process_of(resolver, task.pid);
        struct runner *runner = process->exited ? process->user : NULL;
        for (size_t i = 0; runner && i < runner->view_count; i++)
            jit_view_free(&runner->views[i]);
    }
}

static int by_binding_time(const void *left, const void *right)
{
    const struct journal_record *a = &(*(struct jit_code *const *)left)->entry;
    const struct journal_record *b = &(*(struct jit_code *const *)right)->entry;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->process < b->process ? -1 : a->process > b->process;
}

static void line_up(struct resolver *resolver, const struct jit_library *library)
{
    resolver->waiting = xcalloc(library->count + 1, sizeof *resolver->waiting);
    for (size_t i = 0; i < library->count; i++) {
        struct jit_code *code = library->items[i];
        if (code->entry.flags & JOURNAL_GIVEN)
            map_put(&resolver->given, (u32)code->entry.pid)->pointer = code;
        else if (code->entry.pid > 0)
            resolver->waiting[resolver->waiting_count++] = code;
    }
    qsort(resolver->waiting, resolver->waiting_count, sizeof *resolver->waiting, by_binding_time);
}

/* The id follows from the contents, so that a second run gives the same stream. */
static int write_symbols(struct jit_code *code, const char *store, struct error *err)
{
    const struct symtab *symbols = &code->symbols;
    enum jit_runtime runtime = code->entry.runtime;
    u64 seed = code->entry.pid;
    for (size_t i = 0; i < symbols->count; i++) {
        seed = seed * 0x9e3779b97f4a7c15ULL + symbols->entries[i].size;
        if (!runtime || runtime == JIT_OTHER)
            runtime = jit_runtime_of_symbol(symtab_name(symbols, &symbols->entries[i]));
    }
    XXH128_hash_t hash = XXH3_128bits_withSeed(symbols->names.data, symbols->names.size, seed);
    u64 words[] = {hash.low64, hash.high64, seed};
    code->id = build_id_of(words, BUILD_ID_MAX);
    code->path = jit_image_path(runtime, code->entry.pid, &code->id);
    int status = store_create(store, err);
    return status < 0 ? status : store_add_jit(store, &code->id, symbols, err);
}

static void index_by_time(struct jit_plan *plan)
{
    for (size_t i = plan->count; i > 0; i--) {
        struct map_slot *slot = map_put(&plan->by_time, plan->insertions[i - 1].time);
        plan->insertions[i - 1].next = slot->number;
        slot->number = i;
    }
}

static void check_clock(const struct resolver *resolver, const struct stream_header *header)
{
    if (!resolver->met_reuse || !header->event_count)
        return;
    const struct perf_event_attr *attr = &header->events[0]->attr;
    if (!attr->use_clockid || attr->clockid != CLOCK_MONOTONIC)
        note_problem("jit-clock",
                     "JIT code at reused addresses may be misnamed: the recording's clock is not "
                     "the jitdump's",
                     "record with 'perf record -k mono'");
}

struct jit_plan *jit_plan_make(struct reader *reader, struct jit_library *library,
                               const char *store, struct error *err)
{
    struct resolver resolver = {.plan = xcalloc(1, sizeof(struct jit_plan)), .tasks = tasks_new()};
    line_up(&resolver, library);
    reader_sort(reader);
    struct record record;
    /* A stream that breaks off is named up to there; the pass that copies it reports the fault. */
    while (reader_next(reader, &record, NULL) > 0) {
        if (record.type == PERF_RECORD_SAMPLE)
            take_sample(&resolver, &record);
        else
            take_sideband(&resolver, &record);
    }
    MAP_EACH(slot, &resolver.runners)
    release(&resolver, slot->pointer);
    jit_tallies_advise(&resolver.tallies, store);
    check_clock(&resolver, reader_header(reader));
    map_free(&resolver.runners);
    map_free(&resolver.given);
    free(resolver.waiting);
    tasks_free(resolver.tasks);

    index_by_time(resolver.plan);
    for (size_t i = 0; i < library->count; i++) {
        if (library->items[i]->symbols.count && write_symbols(library->items[i], store, err) < 0) {
            jit_plan_free(resolver.plan);
            return NULL;
        }
    }
    return resolver.plan;
}

void jit_plan_write(struct jit_plan *plan, const struct record *sample, struct writer *writer)
{
    struct map_slot *slot = map_find(&plan->by_time, sample->time);
    if (!slot)
        return;
    u64 rank = slot->number >> 32;
    u32 next = (u32)slot->number;
    struct sample_id who = record_who(sample);
    plan->encoded.size = 0;
    for (; next && plan->insertions[next - 1].rank <= rank;
         next = plan->insertions[next - 1].next) {
        const struct insertion *insertion = &plan->insertions[next - 1];
        const struct jit_code *code = insertion->code;
        struct mmap_record mmap = {
            .misc = PERF_RECORD_MISC_USER,
            .pid = insertion->pid,
            .tid = insertion->pid == who.pid ? who.tid : insertion->pid,
            .start = insertion->start,
            .length = insertion->length,
            .pgoff = code ? insertion->offset : 0,
            .id = code ? code->id : (struct build_id){0},
            .prot = PROT_READ | PROT_EXEC,
            .flags = MAP_PRIVATE,
            .path = code ? code->path : "//anon",
        };
        mmap_encode(&plan->encoded, &sample->event->attr, &who, &mmap);
    }
    slot->number = (rank + 1) << 32 | next;
    writer_bytes(writer, plan->encoded.data, plan->encoded.size);
}

void jit_plan_free(struct jit_plan *plan)
{
    if (!plan)
        return;
    free(plan->insertions);
    map_free(&plan->by_time);
    buf_free(&plan->encoded);
    free(plan);
}
