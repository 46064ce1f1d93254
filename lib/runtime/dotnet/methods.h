/* The names of one .NET process's code, from its own events: for 3.1 to 7, which cannot be asked
 * for a perf map, and for versions that asking may deadlock. Nothing is written in the process's
 * folders. Stubs have no events, and stay unnamed.
 *
 * The runtime lists its methods once (a rundown), and reports each later one as it comes. 3.1 can
 * hang a thread when such reporting stops, so it is asked for a list at intervals instead. One
 * thread uses a session at a time. */
#pragma once

#include <sys/types.h>

#include "base/msg.h"

/* From `time` on, which is CLOCK_MONOTONIC, the range holds the method that a perf map would call
 * `name`, or none for NULL. Listed code has the time of the listing. */
struct dotnet_method {
    u64 time, start, size;
    const char *name;
    bool is_transient; /* it may be collected, and leave its place to another */
};

/* It borrows `method`. Times come in any order. */
typedef void dotnet_method_fn(void *context, const struct dotnet_method *method);

struct dotnet_listener {
    dotnet_method_fn *take;
    bool (*is_patient)(void *context); /* asked while the runtime is slow to answer */
    /* Asked before each listing. After -EBUSY there is none, and only new code has names. */
    int (*may_list)(void *context, struct error *err);
    void *context;
};

struct dotnet_methods;

/* The runtime must have finished starting. It fails as dotnet_connect does, or with -ENOMEM if the
 * process is too near its memory limit to make a list. */
int dotnet_methods_start(struct dotnet_methods **out, pid_t pid,
                         const struct dotnet_listener *listener, struct error *err);
/* Waits at most this long, and passes on what came. 1 to go on, 0 once the process has ended, or a
 * negative errno. */
int dotnet_methods_step(struct dotnet_methods *methods, int wait_ms, struct error *err);
/* Whether the code that was there at the start has been passed on, or never will be. */
bool dotnet_methods_listed(const struct dotnet_methods *methods);
/* The time up to which nothing more is to come. */
u64 dotnet_methods_complete_until(const struct dotnet_methods *methods);
/* Passes on the rest, and ends the session. A negative errno if names are missing. */
int dotnet_methods_stop(struct dotnet_methods *methods, u64 deadline, struct error *err);
void dotnet_methods_free(struct dotnet_methods *methods);
