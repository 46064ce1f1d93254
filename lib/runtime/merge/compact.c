#include "runtime/merge/compact.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "os/limits.h"
#include "runtime/merge/code.h"

enum {
    GROWTH_LEAST = 64 << 10,
    MEMORY_PER_RECORD = 200, /* at the peak of a compaction */
};

struct compaction {
    struct journal_reader old;
    struct journal fresh;
    char *path;                     /* of that */
    const struct ivmap *code_space; /* of the process in hand, or NULL */
};

bool journal_is_overgrown(const struct journal *journal)
{
    u64 size = journal->open && !journal->failure ? (u64)lseek(journal->fd, 0, SEEK_CUR) : 0;
    return size > journal->compacted_size + journal->compacted_size / 2 + GROWTH_LEAST;
}

/* The target may share our limit. */
static bool has_room_for(const struct journal *journal)
{
    struct limits limits = {0};
    limits_read(getpid(), &limits);
    u64 spare = limits_headroom(&limits, RESOURCE_MEMORY).spare;
    limits_free(&limits);
    return journal->record_count * MEMORY_PER_RECORD < spare / 2;
}

static bool begin(struct compaction *compaction, struct journal *journal, const char *path)
{
    /* No reader of the folder takes this name for a journal's. */
    const char *leaf = path_leaf(path);
    *compaction = (struct compaction){.old.fd = journal->fd,
                                      .path = xformat("%.*s.%s", (int)(leaf - path), path, leaf)};
    unlink(compaction->path);
    if (journal_flush(journal) == 0 && has_room_for(journal))
        journal_adopt(&compaction->fresh,
                      open(compaction->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    return compaction->fresh.open;
}

static void end(struct compaction *compaction, struct journal *journal, const char *path)
{
    struct journal *fresh = &compaction->fresh;
    if (fresh->open && journal_flush(fresh) == 0 && rename(compaction->path, path) == 0) {
        journal->fd = fresh->fd;
        journal->record_count = fresh->record_count;
        fresh->fd = compaction->old.fd;
    } else {
        unlink(compaction->path);
    }
    journal->compacted_size = (u64)lseek(journal->fd, 0, SEEK_CUR);
    journal_close(fresh);
    buf_free(&compaction->old.window);
    free(compaction->path);
}

static void copy(struct compaction *compaction, const struct journal_record *record, u64 name_at)
{
    const char *name = journal_name(&compaction->old, name_at, record->name_size);
    if (name || !record->name_size)
        journal_add(&compaction->fresh, record, name);
}

static bool may_run(const struct ivmap *code_space, const struct interval *range)
{
    const struct interval *code = code_space ? ivmap_from(code_space, range->start) : range;
    return code && code->start < range->end;
}

/* A log that begins anew lists again the transient methods that are left. */
static u64 last_break_before(const struct jit_track *track, u64 horizon)
{
    u64 start = 0;
    for (const struct interval *silence = ivmap_from(&track->silences, 0);
         silence && silence->end <= horizon; silence = ivmap_from(&track->silences, silence->end))
        start = silence->start;
    return start;
}

/* Only the parts of methods that are in view then, so that nothing is needed to hide the rest. */
static void put_code_at(struct compaction *compaction, struct jit_track *track,
                        struct journal_record load, u64 horizon)
{
    struct ivmap present = jit_track_at(track, horizon);
    u64 last_break = last_break_before(track, horizon);
    for (const struct interval *part = ivmap_from(&present, 0); part;
         part = ivmap_from(&present, part->end)) {
        if (!may_run(compaction->code_space, part))
            continue;
        const struct jit_method *method = part->value;
        struct journal_record record = load;
        record.flags |= method->flags & (JOURNAL_TRANSIENT | JOURNAL_BLOCK);
        record.name_size = method->name_size;
        record.time = method->time;
        record.start = part->start;
        record.size = part->end - part->start;
        if (jit_method_is_certain(track, method, horizon) &&
            !(method->flags & JOURNAL_TRANSIENT && method->time < last_break))
            copy(compaction, &record, method->name_at);
    }
    ivmap_free(&present);
}

static void put_track(struct compaction *compaction, struct jit_track *track, u32 process, u8 flags,
                      u64 horizon)
{
    struct journal_record record = {.kind = JOURNAL_LOAD, .flags = flags, .process = process};
    put_code_at(compaction, track, record, horizon);
    record.kind = JOURNAL_SILENCE;
    for (const struct interval *silence = ivmap_from(&track->silences, horizon); silence;
         silence = ivmap_from(&track->silences, silence->end)) {
        record.time = silence->start - 1;
        record.start = silence->end;
        journal_add(&compaction->fresh, &record, NULL);
    }
    record.kind = JOURNAL_READ;
    record.time = track->read_until;
    record.start = track->backlog_end;
    if (track->read_until || track->backlog_end)
        journal_add(&compaction->fresh, &record, NULL);
}

static void put_old_code(struct compaction *compaction, const struct journal_needs *needs)
{
    struct jit_library library = {0};
    jit_library_load(&library, compaction->old.fd, NULL);
    for (size_t i = 0; i < library.count; i++) {
        struct jit_code *code = library.items[i];
        u64 horizon = needs->horizon(needs->context, code->number);
        if (horizon == UINT64_MAX)
            continue;
        compaction->code_space =
            needs->code_space ? needs->code_space(needs->context, code->number) : NULL;
        if (code->entry.kind)
            journal_add(&compaction->fresh, &code->entry, NULL);
        put_track(compaction, &code->dump, code->number, JOURNAL_TIMED, horizon);
        put_track(compaction, &code->map, code->number, 0, horizon);
    }
    jit_library_free(&library);
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

void journal_compact_code(struct journal *journal, const char *path,
                          const struct journal_needs *needs)
{
    struct compaction compaction;
    if (begin(&compaction, journal, path)) {
        put_old_code(&compaction, needs);
        struct journal_record record;
        for (u64 name_at; journal_next(&compaction.old, &record, &name_at);)
            if ((record.kind == JOURNAL_LOAD || record.kind == JOURNAL_MOVE ||
                 record.kind == JOURNAL_UNLOAD) &&
                record.time > needs->horizon(needs->context, record.process))
                copy(&compaction, &record, name_at);
    }
    end(&compaction, journal, path);
}

void journal_compact_frames(struct journal *journal, const char *path)
{
    struct compaction compaction;
    if (begin(&compaction, journal, path)) {
        struct map written = {0};
        struct journal_record record;
        for (u64 name_at; journal_next(&compaction.old, &record, &name_at);)
            if (!map_put(&written, record.start)->number++)
                copy(&compaction, &record, name_at);
        map_free(&written);
    }
    end(&compaction, journal, path);
}
