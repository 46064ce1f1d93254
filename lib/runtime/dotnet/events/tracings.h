/* The sessions of one recording: finds the target's .NET processes, and keeps their streams
 * flowing. Functions that return int give a negative errno on failure. */
#pragma once

#include "base/intern.h"
#include "os/members.h"
#include "runtime/dotnet/events/tracing.h"

/* Set the first five and zero the rest. It borrows those, and owns the rest. */
struct tracings {
    const struct target *target;
    const struct providers *providers;
    const char *folder; /* a file for each process; NULL writes to stdout */
    bool as_text;
    bool optional; /* say nothing of processes that cannot be traced */

    int poll_fd; /* readable when a stream is */
    struct tracing *items;
    size_t count;
    size_t capacity;
    size_t open_count;
    struct members members;
    struct map seen;      /* by pid */
    bool waiting;         /* the last scan left a process that is still starting */
    struct error refusal; /* why the likeliest process could not be traced, if any */
    int refusal_rank;
};

int tracings_open(struct tracings *tracings, struct error *err);
/* Starts a session in each .NET process that has none yet. With `announce`, a process that cannot
 * be traced is a noted problem. */
int tracings_scan(struct tracings *tracings, bool announce, struct error *err);
/* Waits at most this long for streams, and passes on what came. 1 if any did, else 0. */
int tracings_pump(struct tracings *tracings, int milliseconds, struct error *err);
/* Stops every session, takes what is left of it, and frees them. */
int tracings_close(struct tracings *tracings, struct error *err);
