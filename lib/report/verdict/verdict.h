/* How good a recording is. The verdict owns everything here, until verdict_free. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "report/verdict/noted.h"
#include "runtime/runtime.h"
#include "stream/reader.h"
#include "stream/tasks.h"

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
    BROKEN_RUNTIME,
    BROKEN_ALT_STACK,
    BROKEN_SKIPPED,
    BROKEN_SNAPSHOT,
    BROKEN_REPORTED, /* a runtime walked it, up to a limit of its own */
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
    const struct runtime *runtime; /* where the remedy depends on it; or NULL */
    const char *module;
    struct build_id id;
    u64 samples;
    double weight;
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
    const struct runtime *runtime;
};

struct verdict {
    u64 samples;
    u64 stackless_waits; /* samples with no address, which no share counts */
    double named;        /* weights, as in shares.h */
    double whole;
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
    struct shortfall *shortfalls; /* heaviest first */
    size_t shortfall_count;
    size_t shortfall_capacity;

    struct problem *problems;
    size_t problem_count;
    size_t problem_capacity;
    struct noted_accounts accounts;
    struct map facts;           /* by the key's id in `strings` */
    struct map containers;      /* ids, by pid */
    struct map container_names; /* by the id's id in `strings` */
    struct intern strings;
};

/* Takes the problems and facts of a notes file. One that does not exist is empty. */
int verdict_read_notes(struct verdict *verdict, const char *path, struct error *err);
/* The same from some of its lines, which it changes. */
void verdict_take_notes(struct verdict *verdict, char *text);
/* The last value noted, or NULL. */
const char *verdict_fact(const struct verdict *verdict, const char *key);
/* The name that was noted for a container, or NULL. */
const char *verdict_container_name(const struct verdict *verdict, const char *id);
/* Copies the strings. A repeat is dropped. */
void verdict_add_problem(struct verdict *verdict, const char *code, const char *cause,
                         const char *fix);
bool verdict_has_problem(const struct verdict *verdict, const char *code_prefix);
void verdict_free(struct verdict *verdict);

/* Counts the recording at `path`, or on stdin for NULL. */
int verdict_count(struct verdict *verdict, const char *path, const char *store, struct error *err);

/* Adds the problems that the counts show. */
void verdict_advise(struct verdict *verdict);
/* Its parts that stand on the kernel's accounts. */
void verdict_explain_silence(struct verdict *verdict);
void verdict_check_accounts(struct verdict *verdict);

/* As a percentage of the samples that have a stack. */
double verdict_share(const struct verdict *verdict, double weight);
/* As noted, or else as the stream shows; or NULL. */
const char *verdict_recorder(const struct verdict *verdict);
const char *verdict_event(const struct verdict *verdict);
/* Whether each thread had events of its own, which miss brief work. */
bool verdict_samples_by_thread(const struct verdict *verdict);
/* Whether only runtime events were asked for, and no samples. */
bool verdict_events_only(const struct verdict *verdict);

/* Each writes one form of the report to an empty buffer. */
void verdict_json(const struct verdict *verdict, struct buf *out);
void verdict_text(const struct verdict *verdict, bool colour, struct buf *out);
/* The share named, and then PERCENT, MODULE and BUILD_ID for each module without names. */
void verdict_unnamed(const struct verdict *verdict, struct buf *out);
/* Appends a line, if the recording had no target. */
void verdict_add_hottest(const struct verdict *verdict, struct buf *out);
/* One line of figures, the problems, and that line. */
void verdict_brief(const struct verdict *verdict, bool colour, struct buf *out);
