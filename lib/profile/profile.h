/* One or more recordings, reduced to distinct stacks and their weights. Every output format reads
 * this. Zero is empty. It owns every string, and each is clean: valid UTF-8 with no controls. */
#pragma once

#include "base/buf.h"
#include "base/buildid.h"
#include "base/intern.h"
#include "base/map.h"
#include "profile/timeline.h"

#define PROFILE_NONE UINT32_MAX

/* share/viewer/data.js has the same numbers for these two. */
enum frame_kind {
    FRAME_NATIVE,
    FRAME_KERNEL,
    FRAME_JIT,
    FRAME_WAIT,  /* not code: the leaf that marks a wait */
    FRAME_LABEL, /* not code: a thread's or a trace's name, as a root */
};

enum thread_state {
    STATE_RUNNING,
    STATE_BLOCKED,
    STATE_RUNNABLE,
    STATE_COUNT
};

const char *thread_state_name(enum thread_state state);

struct profile_function {
    const char *label;  /* what to show: the name and any line, or "[MODULE]" */
    const char *name;   /* NULL if it has none */
    const char *module; /* the file's name, without its folder */
    const char *file;   /* NULL without source lines */
    u32 line;
    enum frame_kind kind;
    u32 namesake; /* the first function with this label */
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
    const char *process_name;
    const char *event;
    u32 event_index;
    u64 interval; /* nanoseconds between samples, where the event's settings tell; or 0 */
    bool clock;   /* the period is in nanoseconds */
    bool wanted;  /* by the filter */
    bool chains;  /* its samples have call chains */
    enum thread_state state;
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
    u64 weight; /* 0 for a row that is left out */
};

struct profile_trace {
    u32 label; /* a function */
    bool base; /* of a comparison */
    const char *event;
    u64 start; /* the first sample's time */
    u64 duration;
    u64 weight;
    u64 samples;
    const char *verdict;   /* JSON, or NULL */
    struct map containers; /* pid to id */
};

#define PROFILE_ARRAY(type, name) \
    struct type *name##s;         \
    size_t name##_count;          \
    size_t name##_capacity

struct profile {
    bool timed; /* weights are microseconds, not samples */
    PROFILE_ARRAY(profile_trace, trace);
    PROFILE_ARRAY(profile_source, source);
    PROFILE_ARRAY(profile_function, function);
    PROFILE_ARRAY(profile_mapping, mapping);
    PROFILE_ARRAY(profile_location, location);
    PROFILE_ARRAY(profile_row, row);
    struct intern stacks; /* arrays of locations, leaf first */
    struct timeline timeline;
    u32 wait_markers[STATE_COUNT]; /* functions; set when `timed` */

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

/* The nanoseconds that a sample stands for: a millisecond where its event does not tell. */
u64 profile_length(const struct profile *profile, const struct profile_sample *sample);
/* The total weight of the base of a comparison, or of the other traces. */
u64 profile_total(const struct profile *profile, bool base);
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

static inline bool profile_in_base(const struct profile *profile, const struct profile_row *row)
{
    return profile->traces[profile_source_of(profile, row)->trace].base;
}

static inline const char *profile_label_of(const struct profile *profile, u32 function)
{
    return profile->functions[function].label;
}
