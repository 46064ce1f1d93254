#include "runtime/merge/code.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/map.h"
#include "base/text.h"
#include "runtime/jitlog/jitlog.h"
#include "runtime/names/files.h"
#include "runtime/process/inspect.h"

enum {
    METHOD_FLAGS = JOURNAL_TIMED | JOURNAL_TRANSIENT | JOURNAL_BLOCK,
    METHOD_REUSED = 8, /* in a jitdump, it took another's place; in a map, a tied one's */
    METHOD_TIED = 16,  /* it took another's place between two looks at a perf map */
    NESTED_MAX = 4096,
};

bool jit_code_is_anonymous(const struct mmap_record *mmap)
{
    static const char *const prefixes[] = {
        "//anon", "/dev/zero", "/anon_hugepage", "/memfd:", "/SYSV", "[heap]", "[anon"};
    if (!(mmap->prot & PROT_EXEC) && mmap->prot)
        return false;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(mmap->path, prefixes[i]))
            return true;
    return !*mmap->path;
}

static void add_method(struct jit_track *track, const struct journal_record *record, u64 start,
                       u64 name_at)
{
    /* Not GROW, whose zeroing would make the unused half resident. */
    if (track->count == track->capacity) {
        track->capacity = MAX(2 * track->capacity, 64);
        track->methods = xrealloc(track->methods, track->capacity, sizeof *track->methods);
    }
    track->methods[track->count++] = (struct jit_method){
        .start = start,
        .time = record->time,
        .name_at = name_at,
        .name_size = MIN(record->name_size, JITLOG_NAME_MAX),
        .flags = record->flags & METHOD_FLAGS,
        .size = MIN(record->size, JITLOG_CODE_SIZE_MAX),
    };
}

static void add_record(struct jit_code *code, const struct journal_record *record, u64 name_at)
{
    struct jit_track *track = record->flags & JOURNAL_TIMED ? &code->dump : &code->map;
    if (record->kind == JOURNAL_PROCESS) {
        code->entry = *record;
        code->entry.obstacle = MIN(record->obstacle, OBSTACLE_COUNT - 1);
    } else if (record->kind == JOURNAL_SILENCE) {
        ivmap_put(&track->silences,
                  (struct interval){.start = record->time + 1, .end = record->start});
    } else if (record->kind == JOURNAL_READ) {
        track->read_until = record->time;
        track->backlog_end = record->start;
    } else if (record->kind == JOURNAL_MOVE) {
        /* The place that it leaves, then the one that it takes: name_moves names that. */
        add_method(track, record, record->moved_from, name_at - 1);
        add_method(track, record, record->start, name_at);
        track->has_moves = true;
    } else if (record->kind == (record->name_size ? JOURNAL_LOAD : JOURNAL_UNLOAD)) {
        add_method(track, record, record->start, name_at);
    }
}

static int by_time(const void *left, const void *right)
{
    const struct jit_method *a = left;
    const struct jit_method *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->name_at < b->name_at ? -1 : a->name_at > b->name_at;
}

static struct interval range_of(struct jit_method *method)
{
    return (struct interval){method->start, method->start + method->size, 0, method};
}

static bool is_inside(const struct jit_method *inner, const struct jit_method *outer)
{
    return inner->size < outer->size && inner->start >= outer->start &&
           inner->start + inner->size <= outer->start + outer->size;
}

/* A block of stubs may be logged after the stubs in it, and goes around them. */
static void put_method(struct ivmap *map, struct jit_method *method)
{
    struct interval rest = range_of(method);
    const struct interval *old;
    for (u64 at = rest.start, count = 0; method->flags & JOURNAL_BLOCK && count < NESTED_MAX &&
                                         (old = ivmap_from(map, at)) && old->start < rest.end;
         count++) {
        const struct jit_method *other = old->value;
        at = old->end;
        if (other->name_size && !(other->flags & JOURNAL_TRANSIENT) && is_inside(other, method)) {
            ivmap_put(map, (struct interval){rest.start, old->start, 0, method});
            rest.start = at;
        }
    }
    ivmap_put(map, rest);
}

static void name_moves(struct jit_track *track)
{
    struct ivmap present = {0};
    for (size_t i = 0; i < track->count; i++) {
        struct jit_method *method = &track->methods[i];
        if (!method->name_size && i + 1 < track->count) {
            const struct interval *source = ivmap_find(&present, method->start);
            const struct jit_method *moved = source ? source->value : method;
            put_method(&present, method++);
            method->name_at = moved->name_at;
            method->name_size = moved->name_size;
            i++;
        }
        put_method(&present, method);
    }
    ivmap_free(&present);
}

static u64 name_hash(struct journal_reader *journal, const struct jit_method *method)
{
    const char *name = journal_name(journal, method->name_at, method->name_size);
    return name ? XXH3_64bits(name, method->name_size) : 0;
}

/* Waking a runtime lists again what it has logged already. */
static bool differ(const struct jit_track *track, const struct jit_method *a,
                   const struct jit_method *b)
{
    return a->start != b->start || a->size != b->size || a->name_size != b->name_size ||
           name_hash(track->journal, a) != name_hash(track->journal, b);
}

static void find_churn(struct jit_track *track)
{
    struct ivmap taken = {0};
    for (size_t i = 0; i < track->count && !track->churns; i++) {
        struct jit_method *method = &track->methods[i];
        if (!(method->flags & JOURNAL_TRANSIENT))
            continue;
        const struct interval *old = ivmap_find(&taken, method->start);
        track->churns = old && differ(track, old->value, method);
        ivmap_put(&taken, range_of(method));
    }
    ivmap_free(&taken);
}

static void finish_track(struct jit_track *track, struct journal_reader *journal)
{
    track->journal = journal;
    size_t sorted = 1;
    while (sorted < track->count && track->methods[sorted - 1].time <= track->methods[sorted].time)
        sorted++;
    if (sorted < track->count)
        qsort(track->methods, track->count, sizeof *track->methods, by_time);
    if (track->has_moves)
        name_moves(track);
    find_churn(track);
    /* A log that was switched on again is silent no more. */
    for (size_t i = 0; i < track->count && track->silences.block_count; i++) {
        const struct interval *silence = ivmap_find(&track->silences, track->methods[i].time);
        if (silence)
            ivmap_erase(&track->silences, track->methods[i].time, silence->end);
    }
}

struct jit_code *jit_library_add(struct jit_library *library)
{
    GROW(library->items, library->capacity, library->count + 1);
    return library->items[library->count++] = xcalloc(1, sizeof(struct jit_code));
}

/* Takes over `fd`. */
static struct journal_reader *add_journal(struct jit_library *library, int fd)
{
    struct journal_reader *journal = xcalloc(1, sizeof *journal);
    journal->fd = fd;
    GROW(library->journals, library->journal_capacity, library->journal_count + 1);
    return library->journals[library->journal_count++] = journal;
}

static void finish_code(struct jit_code *code)
{
    buf_free(&code->journal->window);
    finish_track(&code->dump, code->journal);
    finish_track(&code->map, code->journal);
}

static void load_own_names(struct jit_library *library, struct jit_code *code, const char *store)
{
    char *path = names_code_path(store, code->entry.pid, code->entry.mark);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    free(path);
    if (fd < 0)
        return;
    struct jit_code *own = code->own = jit_library_add(library);
    own->journal = add_journal(library, fd);
    own->is_unbound = true;
    struct journal_record record;
    for (u64 name_at; journal_next(own->journal, &record, &name_at);)
        add_record(own, &record, name_at);
    own->entry = code->entry;
    finish_code(own);
}

void jit_library_load(struct jit_library *library, int fd, const char *store)
{
    struct journal_reader *journal = add_journal(library, fcntl(fd, F_DUPFD_CLOEXEC, 0));
    struct map by_number = {0};
    size_t first = library->count;
    struct journal_record record;
    for (u64 name_at; journal_next(journal, &record, &name_at);) {
        struct map_slot *slot = map_put(&by_number, record.process);
        if (!slot->pointer)
            slot->pointer = jit_library_add(library);
        struct jit_code *code = slot->pointer;
        code->number = record.process;
        add_record(code, &record, name_at);
    }
    for (size_t i = first, end = library->count; i < end; i++) {
        struct jit_code *code = library->items[i];
        code->journal = journal;
        if (code->entry.parent)
            code->parent = map_get(&by_number, code->entry.parent - 1);
        finish_code(code);
        if (store && code->entry.mark)
            load_own_names(library, code, store);
    }
    map_free(&by_number);
}

void jit_library_free(struct jit_library *library)
{
    for (size_t i = 0; i < library->count; i++) {
        struct jit_code *code = library->items[i];
        free(code->dump.methods);
        free(code->map.methods);
        ivmap_free(&code->dump.silences);
        ivmap_free(&code->map.silences);
        symtab_free(&code->symbols);
        free(code->path);
        free(code);
    }
    for (size_t i = 0; i < library->journal_count; i++) {
        if (library->journals[i]->fd >= 0)
            close(library->journals[i]->fd);
        buf_free(&library->journals[i]->window);
        free(library->journals[i]);
    }
    free(library->journals);
    free(library->items);
    *library = (struct jit_library){0};
}

static void mark_ties(const struct jit_track *track, const struct ivmap *present,
                      struct jit_method *method)
{
    const struct interval *old;
    for (u64 at = method->start;
         (old = ivmap_from(present, at)) && old->start < method->start + method->size;
         at = old->end) {
        const struct jit_method *other = old->value;
        if (other->time != method->time || other->flags & JOURNAL_BLOCK)
            continue;
        if (!differ(track, other, method))
            method->flags |= other->flags & (METHOD_TIED | METHOD_REUSED);
        else
            method->flags |= METHOD_TIED | (other->flags & METHOD_TIED ? METHOD_REUSED : 0);
    }
}

static void advance(struct jit_replay *replay, struct jit_track *track, u64 time)
{
    for (; replay->next < track->count && track->methods[replay->next].time <= time;
         replay->next++) {
        struct jit_method *method = &track->methods[replay->next];
        const struct interval *old =
            method->flags & JOURNAL_TIMED ? ivmap_find(&replay->present, method->start) : NULL;
        if (old && !is_inside(method, old->value))
            method->flags |= METHOD_REUSED;
        if (!(method->flags & (JOURNAL_TIMED | JOURNAL_BLOCK)))
            mark_ties(track, &replay->present, method);
        put_method(&replay->present, method);
    }
}

static bool take(const struct interval *range, struct jit_hit *hit)
{
    if (!range)
        return false;
    struct jit_method *method = range->value;
    *hit =
        (struct jit_hit){.method = method,
                         .start = range->start,
                         .end = range->end,
                         .reused = method->flags & JOURNAL_TIMED && method->flags & METHOD_REUSED};
    return true;
}

/* Code that ran before its runtime was woken is listed with the time of the waking. */
static bool find_coming(struct jit_replay *replay, struct jit_track *track, u64 address, u64 time,
                        struct jit_hit *hit)
{
    if (!replay->coming_built)
        for (size_t i = track->count; i > replay->next; i--)
            put_method(&replay->coming, &track->methods[i - 1]);
    replay->coming_built = true;
    return take(ivmap_find(&replay->coming, address), hit) && hit->method->time > time &&
           !(hit->method->flags & JOURNAL_TRANSIENT && track->churns);
}

/* Whether a perf map gives the address to several methods, and cannot say which had it. */
static bool is_contested(const struct jit_track *track, const struct jit_method *method, u64 time)
{
    return method->flags & METHOD_TIED &&
           (method->time ? method->flags & JOURNAL_TRANSIENT : time < track->backlog_end);
}

static bool find_in_track(struct jit_replay *replay, struct jit_track *track, u64 address, u64 time,
                          struct jit_hit *hit)
{
    advance(replay, track, time);
    if (!take(ivmap_find(&replay->present, address), hit))
        return track->count && find_coming(replay, track, address, time, hit);
    hit->contested = is_contested(track, hit->method, time);
    if (hit->method->flags & JOURNAL_TRANSIENT)
        return !hit->contested && time <= track->read_until && !ivmap_find(&track->silences, time);
    /* Of two methods the later is taken, as perf does. Of more, it is seldom the one. */
    return !hit->contested || !(hit->method->flags & METHOD_REUSED);
}

/* The jitdump wins, unless it had stopped when the map gained a method there. */
static bool map_is_newer(struct jit_view *view, u64 address, u64 time, struct jit_hit *hit)
{
    const struct jit_track *dump = &view->code->dump;
    struct jit_track *map = &view->code->map;
    u64 dump_end = dump->methods[dump->count - 1].time;
    struct jit_hit later;
    if (!dump_end || time <= dump_end || !map->count ||
        map->methods[map->count - 1].time <= dump_end ||
        !find_in_track(&view->map, map, address, time, &later) || later.method->time <= dump_end ||
        later.method->time > time)
        return false;
    *hit = later;
    return true;
}

/* Of methods that take each other's places, a map says enough only while it is being followed. */
static bool map_may_name(const struct jit_code *code, const struct jit_method *method, u64 time)
{
    return !code->dump.churns || (ivmap_find(&code->dump.silences, time) &&
                                  (method->time || time >= code->map.backlog_end));
}

bool jit_view_find(struct jit_view *view, u64 address, u64 time, struct jit_hit *hit)
{
    struct jit_code *code = view->code;
    time = MIN(time, view->until);
    *hit = (struct jit_hit){0};
    if (find_in_track(&view->dump, &code->dump, address, time, hit)) {
        if (!map_is_newer(view, address, time, hit))
            return hit->method->name_size;
    } else if (!find_in_track(&view->map, &code->map, address, time, hit)) {
        return false;
    }
    return hit->method->name_size &&
           (!(hit->method->flags & JOURNAL_TRANSIENT) || map_may_name(code, hit->method, time));
}

struct ivmap jit_code_final(struct jit_code *code)
{
    struct ivmap all = {0};
    for (size_t i = 0; i < code->map.count; i++)
        put_method(&all, &code->map.methods[i]);
    for (size_t i = 0; i < code->dump.count; i++)
        put_method(&all, &code->dump.methods[i]);
    return all;
}

struct ivmap jit_track_at(struct jit_track *track, u64 time)
{
    struct jit_replay replay = {0};
    advance(&replay, track, time);
    return replay.present;
}

bool jit_method_is_certain(const struct jit_track *track, const struct jit_method *method, u64 time)
{
    return method->name_size && !is_contested(track, method, time);
}

void jit_view_free(struct jit_view *view)
{
    struct jit_replay *replays[] = {&view->dump, &view->map};
    for (size_t i = 0; i < COUNT_OF(replays); i++) {
        ivmap_free(&replays[i]->present);
        ivmap_free(&replays[i]->coming);
        *replays[i] = (struct jit_replay){0};
    }
}
