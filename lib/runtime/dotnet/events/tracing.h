/* One EventPipe session in one process. Functions that return int give a negative errno on
 * failure. */
#pragma once

#include "os/procfs.h"
#include "runtime/dotnet/events/providers.h"
#include "runtime/dotnet/nettrace/events.h"

/* It owns its descriptors, except stdout. */
struct tracing {
    pid_t pid;
    u64 session;
    int stream;  /* the nettrace arrives here; -1 once it has ended */
    int control; /* the connection that asked for the stop, or -1 */
    int out;
    bool as_text;
    struct blocks blocks;
    struct events events;
};

/* Fills all but `out` and `as_text`. -EAGAIN means that a process which is still starting may do
 * better in a moment, and -ENOEXEC the same of one that is not .NET. */
int tracing_start(struct tracing *tracing, pid_t pid, const struct providers *providers,
                  struct error *err);
/* Passes on the whole blocks that have arrived. Returns the number of bytes read; at the end of
 * the stream, or on failure, it closes the session. */
int tracing_pump(struct tracing *tracing, struct error *err);
/* The stream then ends by itself, after the runtime has listed its methods. */
void tracing_ask_to_stop(struct tracing *tracing);
/* Ends the output properly, however far the stream got. Safe to repeat. */
int tracing_close(struct tracing *tracing, struct error *err);
