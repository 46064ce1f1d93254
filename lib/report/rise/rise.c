#include "report/rise/rise.h"

#include <errno.h>
#include <stdlib.h>

#include "report/profile/path.h"

/* Noise passes this many standard deviations once in 160 times. */
#define DEVIATIONS 2.5
/* A pass says that no rise is past the limit by more than the limit again, or by these points. */
#define DOUBT_MIN 5.0
/* A function may explain a failure if it has this part of the greatest rise. */
#define EXPLAINING_PART 0.25

/* An amount on each side. Waits are timed, so only the time on a CPU has sampling noise. */
struct sums {
    double all[2];
    double sampled[2];
};

struct judge {
    const struct profile *profile;
    struct rise *rise;
    struct paths paths;
    struct sums *by_path;
    struct sums whole;
    double sample_size[2];
};

static void add_sums(struct sums *sum, const struct sums *part)
{
    for (size_t side = 0; side < 2; side++) {
        sum->all[side] += part->all[side];
        sum->sampled[side] += part->sampled[side];
    }
}

static void sum_paths(struct judge *judge)
{
    const struct profile *profile = judge->profile;
    for (const struct profile_row *row = profile->rows; row < profile->rows + profile->row_count;
         row++) {
        if (!row->amount)
            continue;
        bool side = profile_in_base(profile, row);
        struct sums part = {0};
        part.all[side] =
            profile->measure.name ? profile_measure(profile, row) : profile_weight(profile, row);
        if (profile_source_of(profile, row)->state == STATE_RUNNING)
            part.sampled[side] = part.all[side];
        add_sums(&judge->by_path[judge->paths.of_row[row - profile->rows]], &part);
        add_sums(&judge->whole, &part);
    }
    for (size_t i = 0; i < profile->trace_count; i++) {
        const struct profile_trace *trace = &profile->traces[i];
        judge->sample_size[trace->base] =
            judge->whole.sampled[trace->base] / fmax(trace->effective_samples, 1);
    }
}

/* From an amount on that side to the percentage that is compared. */
static double scale(const struct judge *judge, size_t side, bool by_share)
{
    return 100 / judge->whole.all[by_share ? side : 1];
}

static double rise_of(const struct judge *judge, const struct sums *sums, bool by_share)
{
    return sums->all[0] * scale(judge, 0, by_share) - sums->all[1] * scale(judge, 1, by_share);
}

/* A timer fixes the number of samples, and luck only where they fall: so counts are binomial. */
static double noise_of(const struct judge *judge, const struct sums *sums, bool by_share)
{
    double variance = 0;
    for (size_t side = 0; side < 2; side++) {
        double whole = judge->whole.sampled[side], part = sums->sampled[side];
        double size = judge->sample_size[side];
        if (whole > 0)
            variance +=
                size * (part * (1 - part / whole) + size) * pow(scale(judge, side, by_share), 2);
    }
    return DEVIATIONS * sqrt(fmax(variance, 0));
}

/* Time in the kernel is that of the user code that entered it. */
static size_t user_depth(const struct profile *profile, const struct path *path)
{
    size_t depth = path->depth;
    while (depth && profile->functions[path->functions[depth - 1]].kind == FRAME_KERNEL)
        depth--;
    return depth ? depth : path->depth;
}

/* By function. The caller frees them. */
static struct sums *sum_functions(const struct judge *judge)
{
    struct sums *totals = xcalloc(judge->profile->function_count, sizeof *totals);
    u32 *last_path = xcalloc(judge->profile->function_count, sizeof *last_path);
    for (u32 id = 0; id < judge->paths.count; id++) {
        const struct path *path = &judge->paths.all[id];
        for (size_t level = 0; level < path->depth; level++) {
            u32 function = path->functions[level];
            if (last_path[function] != id + 1)
                add_sums(&totals[function], &judge->by_path[id]);
            last_path[function] = id + 1;
        }
    }
    free(last_path);
    return totals;
}

static int by_rise(const void *left, const void *right)
{
    const struct riser *a = left, *b = right;
    if (a->rise != b->rise)
        return a->rise > b->rise ? -1 : 1;
    return a->function < b->function ? 1 : -1;
}

static void list_risers(struct judge *judge)
{
    struct rise *rise = judge->rise;
    struct sums *totals = sum_functions(judge);
    rise->risers = xcalloc(judge->profile->function_count, sizeof *rise->risers);
    rise->is_even = !rise->limit.by_share && rise->wholes[0] > rise->wholes[1];
    for (u32 i = 0; i < judge->profile->function_count; i++) {
        const struct sums *sums = &totals[i];
        if (sums->all[0] + sums->all[1] == 0)
            continue;
        struct riser riser = {.function = i,
                              .amount = {sums->all[0], sums->all[1]},
                              .rise = rise_of(judge, sums, rise->limit.by_share),
                              .noise = noise_of(judge, sums, rise->limit.by_share)};
        riser.is_over = riser.rise - riser.noise > rise->limit.percent;
        rise->risers[rise->count++] = riser;
        rise->result = riser.is_over ? RISE_FAIL : rise->result;
        rise->is_even &= rise_of(judge, sums, true) < noise_of(judge, sums, true) + 1;
    }
    qsort(rise->risers, rise->count, sizeof *rise->risers, by_rise);
    free(totals);
}

static void keep_callers(struct riser *riser, const struct path *path, size_t level)
{
    for (riser->caller_count = 0; level && riser->caller_count < RISE_CALLERS_MAX;)
        riser->callers[riser->caller_count++] = path->functions[--level];
}

/* Gives each stack's change to the deepest of the functions on it that rose markedly. */
static void explain(const struct judge *judge)
{
    struct rise *rise = judge->rise;
    double marked = EXPLAINING_PART * rise->risers[0].rise;
    struct {
        struct riser *riser;
        double greatest;
    } *suspects = xcalloc(judge->profile->function_count, sizeof *suspects);
    for (struct riser *riser = rise->risers; riser < rise->risers + rise->count; riser++)
        if (riser->is_over || (riser->rise >= marked && riser->rise > riser->noise))
            suspects[riser->function].riser = riser;

    for (size_t id = 0; id < judge->paths.count; id++) {
        const struct path *path = &judge->paths.all[id];
        size_t level = user_depth(judge->profile, path);
        while (level && !suspects[path->functions[level - 1]].riser)
            level--;
        if (!level--)
            continue;
        typeof(suspects) suspect = &suspects[path->functions[level]];
        double change = rise_of(judge, &judge->by_path[id], rise->limit.by_share);
        suspect->riser->explains += change;
        if (change > suspect->greatest) {
            suspect->greatest = change;
            keep_callers(suspect->riser, path, level);
        }
    }
    double most = 0;
    for (size_t i = 0; i < rise->count; i++)
        most = fmax(most, rise->risers[i].explains);
    for (size_t i = 0; i < rise->count; i++)
        if (rise->risers[i].explains < EXPLAINING_PART * most)
            rise->risers[i].explains = 0;
    free(suspects);
}

static int check_doubt(struct rise *rise, const struct profile *profile)
{
    double limit = rise->limit.percent;
    for (const struct riser *riser = rise->risers; riser < rise->risers + rise->count; riser++) {
        if (riser->rise + riser->noise <= limit + fmax(limit, DOUBT_MIN))
            continue;
        fail(&rise->why, ERANGE,
             "too few samples to tell: the rise of %.200s lies between %.1f%% and %.1f%%",
             profile_label_of(profile, riser->function), riser->rise - riser->noise,
             riser->rise + riser->noise);
        error_fix(&rise->why, "record more work, or at a higher --rate: four times the samples "
                              "halve the noise");
        return -ERANGE;
    }
    return 0;
}

void rise_judge(struct rise *rise, const struct profile *profile, struct rise_limit limit)
{
    *rise = (struct rise){.result = RISE_INCOMPARABLE, .limit = limit};
    if (rise_check_traces(profile, limit, &rise->why) < 0)
        return;
    struct judge judge = {.profile = profile,
                          .rise = rise,
                          .paths = paths_of(profile, PATH_BY_LABEL | PATH_TO_WAITER)};
    judge.by_path = xcalloc(judge.paths.count + 1, sizeof *judge.by_path);
    sum_paths(&judge);
    rise->result = RISE_PASS;
    rise->unit = profile->measure.name ? profile->measure.unit : profile->type.unit;
    memcpy(rise->wholes, judge.whole.all, sizeof rise->wholes);
    list_risers(&judge);
    if (rise->result == RISE_FAIL)
        explain(&judge);
    else if (check_doubt(rise, profile) < 0)
        rise->result = RISE_INCOMPARABLE;
    free(judge.by_path);
    paths_free(&judge.paths);
}

void rise_free(struct rise *rise)
{
    free(rise->risers);
}
