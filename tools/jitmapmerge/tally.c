#include "tally.h"

#include <stdlib.h>

#include "jitproc/advice.h"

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

static u64 samples_lacking_names(const struct jit_tally *tally)
{
    /* With a log, a caller that has no name is more likely a stray word on the stack. */
    u64 count = tally->named ? tally->unnamed_leaves : tally->unnamed;
    if (tally->runtime == JIT_PYTHON && !tally->named)
        count = MAX(count, tally->interpreted);
    return count * 100 >= tally->samples * PROCESS_PERCENT ? count : 0;
}

static enum jit_obstacle obstacle_of(const struct jit_tally *tally)
{
    if (tally->has_log && tally->runtime == JIT_PYTHON && !tally->named && !tally->unnamed)
        return OBSTACLE_UNWALKED;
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

void jit_tallies_advise(struct jit_tallies *tallies, const char *store)
{
    struct culprits nameless[JIT_OTHER + 1][OBSTACLE_COUNT] = {0};
    struct culprits frameless = {0};
    struct culprits contested = {0};
    for (size_t i = 0; i < tallies->count; i++) {
        const struct jit_tally *tally = &tallies->items[i];
        enum jit_runtime runtime = tally->runtime ? tally->runtime : JIT_OTHER;
        enum jit_obstacle obstacle = obstacle_of(tally);
        blame(&nameless[runtime][obstacle], tally, samples_lacking_names(tally));
        if (tally->contested * 100 >= tally->samples * CONTESTED_PERCENT)
            blame(&contested, tally, tally->contested);
        if (tally->entry.flags & JOURNAL_NO_FRAME_POINTERS)
            blame(&frameless, tally, MAX(tally->named, tally->unnamed));
    }
    for (enum jit_runtime runtime = JIT_DOTNET; runtime <= JIT_OTHER; runtime++) {
        for (enum jit_obstacle obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++) {
            struct culprits *culprits = &nameless[runtime][obstacle];
            const char *who = name_culprits(culprits, tallies);
            if (who && !jit_advise_failure(store, culprits->worst->process->pid, runtime, who))
                jit_advise_names(runtime, obstacle, who);
            buf_free(&culprits->names);
        }
    }
    const char *who = name_culprits(&frameless, tallies);
    if (who)
        jit_advise_frame_pointers(who);
    buf_free(&frameless.names);
    who = name_culprits(&contested, tallies);
    if (who)
        jit_advise_contest(who);
    buf_free(&contested.names);
    free(tallies->items);
    *tallies = (struct jit_tallies){0};
}
