#include "runtime/merge/tally.h"

#include <stdlib.h>

#include "runtime/process/advice.h"

enum {
    PROCESS_PERCENT = 5,   /* of a process's samples: less is stubs, and no fault of its settings */
    RECORDING_PERCENT = 1, /* of all samples: less is not worth a restart */
    CONTESTED_PERCENT = 10, /* of a process's samples: less is the moment before its map was read */
    SAMPLES_LEAST = 3,
    NAMED_PROCESSES_MAX = 3,
};

/* The processes that share a cause. */
struct culprits {
    u64 samples;
    size_t count;
    struct buf names;
    const struct jit_tally *worst;
    u64 worst_samples;
};

void jit_tallies_add(struct jit_tallies *tallies, const struct jit_tally *tally)
{
    if (!tally->samples)
        return;
    GROW(tallies->items, tallies->capacity, tallies->count + 1);
    tallies->items[tallies->count++] = *tally;
}

static u64 samples_lacking_names(const struct jit_tally *tally, const char *store)
{
    /* With a whole log, a caller that has no name is more likely a stray word on the stack. */
    bool is_whole = tally->named && !jit_has_failure(store, tally->process->pid);
    u64 count = is_whole ? tally->unnamed_leaves : tally->unnamed;
    if (!tally->named)
        count = MAX(count, tally->interpreted);
    return count * 100 >= tally->samples * PROCESS_PERCENT ? count : 0;
}

static enum jit_obstacle obstacle_of(const struct jit_tally *tally)
{
    if (tally->has_log && tally->interpreted && !tally->named && !tally->unnamed)
        return OBSTACLE_UNWALKED;
    if (tally->streamed)
        return OBSTACLE_UNLISTED;
    return tally->has_log || tally->named ? OBSTACLE_GAPS : tally->entry.obstacle;
}

static void blame(struct culprits *culprits, const struct jit_tally *tally, u64 samples)
{
    if (!samples)
        return;
    culprits->samples += samples;
    if (samples > culprits->worst_samples) {
        culprits->worst = tally;
        culprits->worst_samples = samples;
    }
    if (++culprits->count <= NAMED_PROCESSES_MAX)
        buf_printf(&culprits->names, "%s%s (pid %d)", culprits->count > 1 ? ", " : "",
                   tally->process->comm, tally->process->pid);
}

/* NULL if they do not matter. */
static const char *name_culprits(struct culprits *culprits, const struct jit_tallies *tallies)
{
    if (culprits->samples < SAMPLES_LEAST ||
        culprits->samples * 100 < tallies->samples * RECORDING_PERCENT)
        return NULL;
    if (culprits->count > NAMED_PROCESSES_MAX)
        buf_printf(&culprits->names, " and %zu more", culprits->count - NAMED_PROCESSES_MAX);
    return buf_cstr(&culprits->names);
}

/* A reader says itself what it lacks, and no log or flag would help it. */
static bool is_of(const struct jit_tally *tally, const struct runtime *runtime)
{
    const struct runtime *own = tally->runtime;
    return !tally->read && runtime == (own && own->names_fix ? own : &runtime_plain);
}

static void advise_runtime(const struct jit_tallies *tallies, const struct runtime *runtime,
                           const char *store)
{
    struct culprits nameless[OBSTACLE_COUNT] = {0};
    struct culprits frameless = {0};
    for (size_t i = 0; i < tallies->count; i++) {
        const struct jit_tally *tally = &tallies->items[i];
        if (!is_of(tally, runtime))
            continue;
        blame(&nameless[obstacle_of(tally)], tally, samples_lacking_names(tally, store));
        if (tally->entry.flags & JOURNAL_NO_FRAME_POINTERS)
            blame(&frameless, tally, MAX(tally->named, tally->unnamed));
    }
    for (enum jit_obstacle obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++) {
        struct culprits *culprits = &nameless[obstacle];
        const char *who = name_culprits(culprits, tallies);
        if (who && !jit_advise_failure(store, culprits->worst->process->pid, runtime, who))
            jit_advise_names(runtime, obstacle, who);
        buf_free(&culprits->names);
    }
    const char *who = name_culprits(&frameless, tallies);
    if (who && runtime->stacks_fix)
        jit_advise_frame_pointers(runtime, who);
    buf_free(&frameless.names);
}

void jit_tallies_advise(struct jit_tallies *tallies, const char *store)
{
    RUNTIME_EACH(runtime)
    {
        advise_runtime(tallies, runtime, store);
    }
    struct culprits contested = {0};
    for (size_t i = 0; i < tallies->count; i++) {
        const struct jit_tally *tally = &tallies->items[i];
        if (tally->contested * 100 >= tally->samples * CONTESTED_PERCENT)
            blame(&contested, tally, tally->contested);
    }
    const char *who = name_culprits(&contested, tallies);
    if (who)
        jit_advise_contest(who);
    buf_free(&contested.names);
    free(tallies->items);
    *tallies = (struct jit_tallies){0};
}
