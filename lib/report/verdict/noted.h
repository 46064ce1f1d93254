/* What the kernel's accounts said of the recording's window, as lib/record/audit noted it, and how
 * much of that the samples stand for. Times are nanoseconds. */
#pragma once

#include "base/map.h"
#include "stream/header.h"
#include "stream/sample.h"

struct noted_time {
    s32 pid; /* for a process */
    u64 ns;
    char *text; /* a process's name, or a cause */
};

struct noted_times {
    struct noted_time *items;
    size_t count;
    size_t capacity;
};

struct stretch {
    u64 begin, end;
};

struct noted_quota {
    char *cgroup; /* NULL if there was no quota */
    u64 millicores;
    u64 periods;
    u64 throttled_periods;
    u64 throttled_ns;
    struct stretch *stretches;
    size_t stretch_count;
    size_t stretch_capacity;
};

/* Zero is empty. It owns its strings and arrays. */
struct noted_accounts {
    bool known;
    struct stretch window;
    u64 cpu_ns;
    u64 system_ns;
    u64 threads;
    u64 switches;
    struct noted_times processes; /* the busiest */
    struct noted_times unsampled; /* time that the recorder knows it missed */
    struct map collector;         /* our own pids, which the accounts leave out */
    struct map rates;             /* the rate from each time on, once a recorder has lowered it */
    struct noted_quota quota;

    /* Of the samples inside the window. */
    const struct stream_event *event; /* the one that measures CPU time, or NULL */
    bool event_chosen;
    u64 samples;
    u64 sampled_ns;
    struct map sampled_by_pid;
};

/* False for a fact that is not the audit's. It changes `value`. */
bool noted_take_fact(struct noted_accounts *accounts, const char *key, char *value);
/* Sets `event`, once the header is whole. */
void noted_choose_event(struct noted_accounts *accounts, const struct stream_header *header);
void noted_add_sample(struct noted_accounts *accounts, const struct stream_event *event,
                      const struct sample *sample);
/* The time that one sample stands for, as the event was set. */
u64 noted_period(const struct noted_accounts *accounts);
/* NAN where it is unknown. */
double noted_covered_percent(const struct noted_accounts *accounts);
void noted_free(struct noted_accounts *accounts);
