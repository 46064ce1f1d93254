/* One or more recordings, reduced to distinct stacks and their weights. Every output format reads
 * this. Zero is empty. It owns every string, and each is clean: valid UTF-8 with no controls. */
#pragma once

#include "base/buf.h"
#include "base/buildid.h"
#include "base/intern.h"
#include "base/map.h"
#include "report/profile/timeline.h"
#include "report/profile/value.h"

#define PROFILE_NONE UINT32_MAX
/* The nanoseconds that a sample stands for where its event does not tell. */
#define GUESSED_LENGTH NS_PER_MS

enum weighing {
    WEIGH_BY_PERIOD, /* in proportion to the period, with the total that of the samples */
    WEIGH_SAMPLES,   /* one each */
    WEIGH_EVENTS,    /* the period itself */
};

/* What the roots of the stacks are. */
enum grouping {
    GROUP_NONE, /* the threads' names */
    GROUP_CONTAINER,
    GROUP_PROCESS,
    GROUP_THREAD,
};

/* share/viewer/data.js has the same numbers for these two. */
enum frame_kind {
    FRAME_NATIVE,
    FRAME_KERNEL,
    FRAME_JIT,
    FRAME_WAIT,  /* not code: the leaf that marks a wait */
    FRAME_LABEL, /* not code: a thread's or a trace's name, as a root */
};

enum frame_role {
    ROLE_NONE,
    ROLE_SCRIPT,
    ROLE_INTERPRETER, /* that runs scripts */
};

enum thread_state {
    STATE_RUNNING,
    STATE_BLOCKED,
    STATE_RUNNABLE,
    STATE_COUNT
};

const char *thread_state_name(enum thread_state state);

struct profile_function {
    const char *label;  /* what to show: the name and any line, "[MODULE+START]" or "[MODULE]" */
    const char *name;   /* NULL if it has none */
    const char *module; /* the name of its binary or script, without its folder */
    const char *file;   /* NULL without source lines */
    u32 line;
    u64 start; /* of one with no name, as linked, if it is told apart from its neighbours; or 0 */
    enum frame_kind kind;
    enum frame_role role;
    const char *short_label; /* of a script's function: less its tag and file; else NULL */
    u32 namesake;            /* the first function with this label */
};

struct profile_mapping {
    const char *path;
    struct build_id id;
    u64 start;
    u64 end;
    u64 offset;
};

/* Which addresses get a location of their own. Elsewhere the first one seen in a function stands
 * for all of it, which makes for far fewer distinct stacks. */
enum address_detail {
    ADDRESS_NONE,
    ADDRESS_UNNAMED,
    ADDRESS_EACH,
};

struct profile_location {
    u32 function;
    u32 mapping;       /* or PROFILE_NONE */
    bool inlined;      /* into the next location, which has the same address */
    u32 symbol_offset; /* from the start of the symbol */
    u64 address;
    u64 offset; /* in the file; the address for kernel and anonymous memory */
};

/* Where samples come from: one thread, under one name, and one event. */
struct profile_source {
    u32 trace;
    s32 pid;
    s32 tid;
    u32 process;      /* tells runs with one pid apart, within a trace */
    u32 thread_label; /* a function */
    u32 root_label;   /* the same, unless the profile is grouped */
    const char *process_name;
    const char *event;
    u32 event_index;
    u64 interval; /* nanoseconds between samples, where the event's settings tell; or 0 */
    enum value_unit period_unit;
    bool samples_cpu_time; /* its samples come in step with the time on a CPU */
    bool wanted;           /* by the filter */
    bool is_folded;        /* see EVENT_FOLDED */
    u32 alternative;       /* if its event is not the one shown, its place in those, + 1 */
    bool chains;           /* its samples have call chains */
    enum thread_state state;

    double mean_period;        /* of its event; 0 until that is known */
    double amount_per_weight;  /* see profile_weight */
    double measure_per_amount; /* see profile_measure */
};

struct profile_sample {
    u32 source;
    s32 cpu; /* -1 if it was not recorded */
    u64 time;
    u64 period; /* of a wait: its length in nanoseconds */
    size_t depth;
    const u32 *frames; /* locations, leaf first */
};

struct profile_row {
    u32 source;
    u32 stack;
    u64 amount; /* on its source's scale; 0 for a row that is left out */
};

/* One sample, where their order is kept. */
struct profile_moment {
    s64 start; /* in nanoseconds after its trace's first */
    u64 amount;
    u32 row;
};

struct profile_trace {
    u32 label; /* a function */
    bool base; /* of a comparison */
    const char *event;
    u64 start; /* the first sample's time */
    u64 duration;
    s64 wall_start; /* `start` in nanoseconds since 1970; 0 if it is not known */
    double weight;
    u64 samples;
    double effective_samples; /* on a CPU: as many equal ones would tell as much */
    const char *verdict;      /* JSON, or NULL */
    struct map containers;    /* pid to id */
};

/* An event that was recorded beside the one shown. Its rows have no amount, but are in the
 * timeline. */
struct profile_alternative {
    const char *event;
    enum value_unit unit;
};

#define PROFILE_ARRAY(type, name) \
    struct type *name##s;         \
    size_t name##_count;          \
    size_t name##_capacity

struct profile {
    struct value_type type;    /* of the weights */
    struct value_type measure; /* what they stand for, such as CPU time; with no name if unknown */
    bool has_waits;            /* sources are in several states */
    bool has_threads;          /* not all of it came from folded stacks */
    bool has_scripts;          /* some functions have ROLE_SCRIPT */
    bool has_fractions;        /* weights were given with them, and keep them */
    bool is_thinned;           /* the weights of rare stacks are estimates */
    enum grouping grouping;
    PROFILE_ARRAY(profile_trace, trace);
    PROFILE_ARRAY(profile_source, source);
    PROFILE_ARRAY(profile_function, function);
    PROFILE_ARRAY(profile_mapping, mapping);
    PROFILE_ARRAY(profile_location, location);
    PROFILE_ARRAY(profile_row, row);
    PROFILE_ARRAY(profile_moment, moment);
    PROFILE_ARRAY(profile_alternative, alternative);
    struct intern stacks; /* arrays of locations, leaf first */
    struct timeline timeline;
    u32 wait_markers[STATE_COUNT]; /* functions; set when it has waits */

    struct intern strings;
    struct intern function_keys;
    struct map function_by_label;
    struct map row_by_key;
    struct buf scratch;
};

/* Appends a zeroed element to one of the arrays above, and gives its address. */
#define PROFILE_APPEND(profile, name)                                                   \
    (GROW((profile)->name##s, (profile)->name##_capacity, (profile)->name##_count + 1), \
     &(profile)->name##s[(profile)->name##_count++])

/* The profile's clean copy. Equal strings give one pointer. */
const char *profile_string(struct profile *profile, const char *text);
/* Finds or adds a function by its name, module, file, line and kind. The strings are borrowed. */
u32 profile_function(struct profile *profile, struct profile_function function);
/* A function that stands for no code. */
u32 profile_label(struct profile *profile, const char *text, enum frame_kind kind);
/* Finds or adds the row for a sample's source and frames. Its key comes first, and starts a fetch
 * from memory that is best left a moment to arrive. */
u64 profile_row_key(const struct profile *profile, const struct profile_sample *sample);
u32 profile_row(struct profile *profile, const struct profile_sample *sample, u64 key);
void profile_free(struct profile *profile);

/* The nanoseconds that a sample with this period stands for by its event's own account, or 0. */
u64 profile_told_length(const struct profile_source *source, u64 period);
/* The same, or a guess; longer or shorter as the period is, once the mean period is known. */
u64 profile_length(const struct profile *profile, const struct profile_sample *sample);
/* The total weight of the base of a comparison, or of the other traces. */
double profile_total(const struct profile *profile, bool base);
bool profile_compares(const struct profile *profile);
/* Whether several traces are summed. */
bool profile_sums(const struct profile *profile);
/* The id of the container that the source ran in, or NULL. */
const char *profile_container(const struct profile *profile, const struct profile_source *source);

static inline const u32 *profile_stack(const struct profile *profile, u32 stack, size_t *depth)
{
    const struct intern_entry *entry = &profile->stacks.entries[stack];
    *depth = entry->size / sizeof(u32);
    return (const u32 *)(const void *)entry->data;
}

static inline const struct profile_source *profile_source_of(const struct profile *profile,
                                                             const struct profile_row *row)
{
    return &profile->sources[row->source];
}

/* In the profile's type. It has a fraction where periods differ. */
static inline double profile_weight(const struct profile *profile, const struct profile_row *row)
{
    return (double)row->amount / profile_source_of(profile, row)->amount_per_weight;
}

/* In the profile's measure, if it has one. */
static inline double profile_measure(const struct profile *profile, const struct profile_row *row)
{
    return (double)row->amount * profile_source_of(profile, row)->measure_per_amount;
}

static inline bool profile_in_base(const struct profile *profile, const struct profile_row *row)
{
    return profile->traces[profile_source_of(profile, row)->trace].base;
}

static inline const char *profile_label_of(const struct profile *profile, u32 function)
{
    return profile->functions[function].label;
}
