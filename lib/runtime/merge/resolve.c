#include "runtime/merge/resolve.h"

#include <stdlib.h>
#include <time.h>
#include <xxhash.h>

#include "base/notes.h"
#include "base/text.h"
#include "runtime/jitlog/jitlog.h"
#include "runtime/merge/tally.h"
#include "runtime/names/files.h"
#include "runtime/names/frames.h"
#include "runtime/names/log.h"
#include "stream/tasks.h"
#include "symbols/store/store.h"

enum {
    VIEWS_MAX = 8,
    FIRST_SYMBOL_OFFSET = 0x1000,
    SYMBOL_ALIGNMENT = 16,
};

/* What an image is to us, in its `user` field. */
enum ground {
    GROUND_UNKNOWN,
    GROUND_NATIVE,      /* it has names of its own */
    GROUND_JIT,         /* only a log can name it */
    GROUND_PROGRAM,     /* native, unless its runtime carries compiled methods inside it */
    GROUND_PART_LOGGED, /* native, with code among it that only a log names */
    GROUND_INTERPRETER,
};

/* A process that may run JIT code. */
struct process_code {
    struct jit_tally tally;
    struct jit_view views[VIEWS_MAX]; /* its own code, if that has been bound; then inherited */
    size_t view_count;
    struct jit_code *frames; /* the symbols of its made-up addresses; or NULL */
    struct ivmap shown;      /* what our mappings have told readers so far; values are methods */
};

struct resolver {
    struct jit_plan *plan;
    struct jit_library *library;
    struct frame_names frame_names;
    struct tasks *tasks;
    struct jit_code **waiting; /* captured code, by the time at which it is bound */
    size_t waiting_count;
    size_t bound_count;
    struct map given;  /* code by pid */
    struct map states; /* the current one, by pid */
    struct jit_tallies tallies;
    u64 time;
    u32 rank;
    bool met_reuse;
};

static void release(struct resolver *resolver, struct process_code *state)
{
    state->tally.has_log = state->view_count;
    jit_tallies_add(&resolver->tallies, &state->tally);
    for (size_t i = 0; i < state->view_count; i++)
        jit_view_free(&state->views[i]);
    ivmap_free(&state->shown);
    state->tally.process->user = NULL;
    free(state);
}

static void add_view(struct process_code *state, struct jit_code *code, u64 until)
{
    if (state->view_count < VIEWS_MAX && (code->dump.count || code->map.count))
        state->views[state->view_count++] = (struct jit_view){.code = code, .until = until};
}

static void bind(struct process_code *state, struct jit_code *code)
{
    struct jit_view inherited[VIEWS_MAX];
    size_t count = state->view_count;
    memcpy(inherited, state->views, sizeof inherited);
    state->view_count = 0;
    state->tally.entry = code->entry;
    state->tally.streamed = code->own && code->own->dump.count;
    state->tally.runtime =
        runtime_foremost(state->tally.runtime, runtime_numbered(code->entry.runtime));
    u64 until = UINT64_MAX;
    for (int depth = 0; code && depth < VIEWS_MAX; depth++, code = code->parent) {
        /* Ours has times, which a perf map lacks. */
        if (code->own)
            add_view(state, code->own, until);
        add_view(state, code, until);
        until = MIN(until, code->entry.forked_at);
    }
    for (size_t i = 0; i < count; i++) {
        add_view(state, inherited[i].code, inherited[i].until);
        jit_view_free(&inherited[i]);
    }
}

static struct process_code *state_of(struct resolver *resolver, struct process *process)
{
    if (process->user)
        return process->user;
    struct process_code *state = xcalloc(1, sizeof *state);
    state->tally.process = process;
    process->user = state;
    const struct process_code *parent = process->forked_from ? process->forked_from->user : NULL;
    if (parent) {
        state->tally.runtime = parent->tally.runtime;
        state->shown = ivmap_copy(&parent->shown);
        for (size_t i = 0; i < parent->view_count; i++)
            add_view(state, parent->views[i].code,
                     MIN(parent->views[i].until, process->start_time));
    }
    struct jit_code *given = map_get(&resolver->given, (u32)process->pid);
    if (given)
        bind(state, given);
    struct map_slot *slot = map_put(&resolver->states, (u32)process->pid);
    if (slot->pointer)
        release(resolver, slot->pointer);
    return slot->pointer = state;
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
            bind(state_of(resolver, process_of(resolver, code->entry.pid)), code);
    }
}

static enum ground ground_of(struct image *image)
{
    if (!image->user) {
        enum file_role role = runtime_file_role(image->path, NULL);
        enum ground ground = GROUND_NATIVE;
        if (image->kind == IMAGE_ANONYMOUS || role == FILE_COMPILED)
            ground = GROUND_JIT;
        else if (role == FILE_INTERPRETER)
            ground = GROUND_INTERPRETER;
        else if (role == FILE_PART_LOGGED)
            ground = GROUND_PART_LOGGED;
        else if (image->kind == IMAGE_FILE && !strstr(path_leaf(image->path), ".so") &&
                 !runtime_of_image(image->path))
            ground = GROUND_PROGRAM;
        image->user = (void *)(uintptr_t)ground;
    }
    return (enum ground)(uintptr_t)image->user;
}

static void insert(struct resolver *resolver, const struct process_code *state,
                   const struct interval *range, const struct jit_code *code)
{
    jit_plan_add(resolver->plan, (struct insertion){
                                     .time = resolver->time,
                                     .rank = resolver->rank,
                                     .pid = state->tally.process->pid,
                                     .start = range->start,
                                     .length = range->end - range->start,
                                     .offset = range->offset,
                                     .code = code,
                                 });
}

/* Returns where it lies in the symbol file. */
static u64 add_symbol(struct symtab *symbols, u64 size, const char *name, size_t name_size)
{
    const struct symtab_entry *last = symbols->count ? &symbols->entries[symbols->count - 1] : NULL;
    u64 end = last ? last->start + last->size : FIRST_SYMBOL_OFFSET;
    return symtab_add(symbols, end + -end % SYMBOL_ALIGNMENT, size, name, name_size)->start;
}

/* Where the method lies in its owner's symbol file; 0 if its name cannot be read. */
static u64 symbol_offset(struct jit_code *code, struct jit_method *method)
{
    if (!method->symbol) {
        const char *name = journal_name(code->journal, method->name_at, method->name_size);
        if (!name)
            return 0;
        add_symbol(&code->symbols, method->size, name, method->name_size);
        method->symbol = code->symbols.count;
    }
    return code->symbols.entries[method->symbol - 1].start;
}

/* Makes readers see the name of a made-up address. Returns whether it has one. */
static bool show_made_up(struct resolver *resolver, struct process_code *state, u64 address)
{
    struct frame_name name;
    if (ivmap_find(&state->shown, address))
        return true;
    if (!frame_names_find(&resolver->frame_names, address, &name))
        return false;
    if (!state->frames) {
        state->frames = jit_library_add(resolver->library);
        state->frames->entry.pid = state->tally.process->pid;
        state->frames->entry.runtime = runtime_number(name.runtime);
    }
    u64 offset = add_symbol(&state->frames->symbols, made_up_size(address), name.text, name.size);
    struct interval range = {name.start, name.start + made_up_size(address), offset, NULL};
    ivmap_put(&state->shown, range);
    insert(resolver, state, &range, state->frames);
    return true;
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
static bool show(struct resolver *resolver, struct process_code *state, u64 address,
                 bool *contested)
{
    const struct interval *shown = ivmap_find(&state->shown, address);
    for (size_t i = 0; i < state->view_count; i++) {
        struct jit_code *code = state->views[i].code;
        struct jit_hit hit;
        bool found = jit_view_find(&state->views[i], address, resolver->time, &hit);
        *contested |= hit.contested;
        if (!found)
            continue;
        if (shown && shown->value == hit.method)
            return true;
        u64 offset = symbol_offset(code, hit.method);
        if (!offset)
            break;
        struct interval range = {hit.start, hit.end, 0, hit.method};
        clip(&range, &state->tally.process->mappings, address);
        range.offset = offset + (range.start - hit.method->start);
        ivmap_put(&state->shown, range);
        insert(resolver, state, &range, code);
        resolver->met_reuse |= hit.reused;
        if (!code->entry.runtime)
            code->entry.runtime = runtime_number(state->tally.runtime);
        return true;
    }
    if (shown) {
        insert(resolver, state, shown, NULL);
        ivmap_erase(&state->shown, shown->start, shown->end);
    }
    return false;
}

static bool may_be_logged(enum ground ground, const struct runtime *runtime)
{
    if (ground == GROUND_PROGRAM)
        return runtime && runtime->program_holds_code;
    return ground == GROUND_UNKNOWN || ground == GROUND_JIT || ground == GROUND_PART_LOGGED;
}

static void take_frames(struct resolver *resolver, struct process_code *state,
                        const struct sample *sample)
{
    struct jit_tally *tally = &state->tally;
    bool named = false;
    bool unnamed = false;
    bool interpreted = false;
    bool read = false;
    bool is_leaf = true;
    for (struct frames frames = frames_of(sample); frames_next(&frames);) {
        if (frames.kernel || frames.guest)
            continue;
        u64 address = frames.address - frames.is_return;
        const struct interval *mapping = ivmap_find(&tally->process->mappings, address);
        enum ground ground = mapping ? ground_of(mapping->value) : GROUND_UNKNOWN;
        interpreted |= ground == GROUND_INTERPRETER;
        if (address_is_made_up(address)) {
            bool found = mapping || show_made_up(resolver, state, address);
            named |= found;
            read |= found;
        } else if (may_be_logged(ground, tally->runtime)) {
            bool contested = false;
            bool found = show(resolver, state, address, &contested);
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
    tally->read += read;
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
        take_frames(resolver, state_of(resolver, process), &sample);
}

static void take_mapping(struct resolver *resolver, const struct mmap_record *mmap)
{
    const struct runtime *runtime = runtime_of_file(mmap->path);
    struct process *process = process_of(resolver, mmap->pid);
    if (!process->user && !runtime && !jit_code_is_anonymous(mmap))
        return;
    struct process_code *state = state_of(resolver, process);
    state->tally.runtime = runtime_foremost(state->tally.runtime, runtime);
    /* A stream that has been through here before. */
    state->tally.named += runtime_of_image(mmap->path) != NULL;
    ivmap_erase(&state->shown, mmap->start, mmap->start + MIN(mmap->length, ~mmap->start));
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
            state_of(resolver, child->forked_from);
            state_of(resolver, child);
        }
    }
    /* A process that has ended gives its memory back, and would rebuild it for a last sample. */
    if (record->type == PERF_RECORD_EXIT && task_parse(record, &task)) {
        const struct process *process = process_of(resolver, task.pid);
        struct process_code *state = process->exited ? process->user : NULL;
        for (size_t i = 0; state && i < state->view_count; i++)
            jit_view_free(&state->views[i]);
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
        if (code->is_unbound)
            continue;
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
    const struct runtime *runtime = runtime_numbered(code->entry.runtime);
    u64 seed = code->entry.pid;
    for (size_t i = 0; i < symbols->count; i++) {
        seed = seed * GOLDEN_RATIO + symbols->entries[i].size;
        if (!runtime || runtime == &runtime_plain)
            runtime = runtime_of_name(symtab_name(symbols, &symbols->entries[i]));
    }
    XXH128_hash_t hash = XXH3_128bits_withSeed(symbols->names.data, symbols->names.size, seed);
    u64 words[] = {hash.low64, hash.high64, seed};
    code->id = build_id_of(words, BUILD_ID_MAX);
    code->path = runtime_image_path(runtime, code->entry.pid, &code->id);
    int status = store_create(store, err);
    return status < 0 ? status : store_add_jit(store, &code->id, symbols, err);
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
    struct resolver resolver = {
        .plan = xcalloc(1, sizeof(struct jit_plan)),
        .library = library,
        .frame_names.store = store,
        .tasks = tasks_new(),
    };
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
    MAP_EACH(slot, &resolver.states)
    release(&resolver, slot->pointer);
    jit_tallies_advise(&resolver.tallies, store);
    check_clock(&resolver, reader_header(reader));
    map_free(&resolver.states);
    map_free(&resolver.given);
    free(resolver.waiting);
    tasks_free(resolver.tasks);
    frame_names_free(&resolver.frame_names);

    jit_plan_index(resolver.plan);
    for (size_t i = 0; i < library->count; i++) {
        if (library->items[i]->symbols.count && write_symbols(library->items[i], store, err) < 0) {
            jit_plan_free(resolver.plan);
            return NULL;
        }
    }
    return resolver.plan;
}
