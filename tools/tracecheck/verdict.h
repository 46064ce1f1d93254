/* How good a recording is. The verdict owns everything here, until verdict_free. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "jitlog/runtime.h"
#include "perfio/reader.h"
#include "tasks/tasks.h"

/* Why a sample falls short. */
enum flaw {
    /* Its leaf has no name: */
    UNNAMED_STRIPPED,
    UNNAMED_MISSING,
    UNNAMED_JIT,
    UNNAMED_KERNEL,
    UNNAMED_UNMAPPED,
    UNNAMED_GUEST,
    /* Its stack is not whole: */
    BROKEN_NO_CHAIN,
    BROKEN_NOT_WALKED,
    BROKEN_KERNEL_ONLY,
    BROKEN_CHAIN_LIMIT,
    BROKEN_FRAME_POINTER,
    BROKEN_JAVA,
    BROKEN_SNAPSHOT,
    BROKEN_NO_CFI,
    BROKEN_FAULT,
    FLAW_COUNT
};

static inline bool flaw_is_of_names(enum flaw flaw)
{
    return flaw < BROKEN_NO_CHAIN;
}

/* The samples that have one flaw in one module. */
struct shortfall {
    enum flaw flaw;
    enum jit_runtime runtime; /* for UNNAMED_JIT */
    const char *module;
    struct build_id id;
    u64 samples;
};

struct problem {
    const char *code;
    const char *cause;
    const char *fix;
};

struct process_total {
    const struct process *process;
    u64 samples;
    bool runtime_known;
    enum jit_runtime runtime;
};

struct verdict {
    u64 samples;
    u64 stackless_waits; /* samples with no address, which no share counts */
    u64 named;
    u64 whole;
    u64 unreadable; /* shorter than their fields, and not among the samples */
    u64 lost;
    u64 throttled;      /* times that the kernel paused sampling */
    u64 throttled_busy; /* the same, less those of an idle CPU */
    u64 begun_threads;
    u64 ended_threads;
    u64 first_time;
    u64 last_time;

    struct reader *reader; /* NULL if there was no recording to read */
    struct tasks *tasks;
    u64 *event_samples; /* by the event's index */
    size_t event_capacity;
    struct process_total *processes; /* those with samples, most first */
    size_t process_count;
    size_t process_capacity;
    struct shortfall *shortfalls; /* most samples first */
    size_t shortfall_count;
    size_t shortfall_capacity;

    struct problem *problems;
    size_t problem_count;
    size_t problem_capacity;
    struct map facts;      /* by the key's id in `strings` */
    struct map containers; /* ids, by pid */
    struct intern strings;
};

/* Takes the problems and facts of a notes file. One that does not exist is empty. */
int verdict_read_notes(struct verdict *verdict, const char *path, struct error *err);
/* The last value noted, or NULL. */
const char *verdict_fact(const struct verdict *verdict, const char *key);
/* Copies the strings. A repeat is dropped. */
void verdict_add_problem(struct verdict *verdict, const char *code, const char *cause,
                         const char *fix);
bool verdict_has_problem(const struct verdict *verdict, const char *code_prefix);
void verdict_free(struct verdict *verdict);

/* Counts the recording at `path`, or on stdin for NULL. */
int verdict_count(struct verdict *verdict, const char *path, const char *store, struct error *err);

/* Adds the problems that the counts show. */
void verdict_advise(struct verdict *verdict);

/* As a percentage of the samples that have a stack. */
double verdict_share(const struct verdict *verdict, u64 samples);
/* As noted, or else as the stream shows; or NULL. */
const char *verdict_recorder(const struct verdict *verdict);
const char *verdict_event(const struct verdict *verdict);
/* Whether only runtime events were asked for, and no samples. */
bool verdict_events_only(const struct verdict *verdict);

/* Each appends one form of the report. */
void verdict_json(const struct verdict *verdict, struct buf *out);
void verdict_text(const struct verdict *verdict, bool colour, struct buf *out);
/* The share named, and then PERCENT, MODULE and BUILD_ID for each module without names. */
void verdict_unnamed(const struct verdict *verdict, struct buf *out);
/* One line of figures, and then the problems. */
void verdict_brief(const struct verdict *verdict, bool colour, struct buf *out);
