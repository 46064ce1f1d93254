/* What a running runtime can be asked, to make it list its code. Functions that return int give a
 * negative errno on failure, which is -ETIMEDOUT if the request went out and may yet be carried
 * out. */
#pragma once

#include <stdatomic.h>

#include "base/msg.h"
#include "runtime/names/log.h"
#include "runtime/process/inspect.h"

/* A runtime that does not answer costs this much. */
#define WAKE_PATIENCE (1500 * NS_PER_MS)
#define WAKE_TRANSFER_TIME (200 * NS_PER_MS)

/* How long to wait for an answer: until the deadline, or until the flag (if any) is set and the
 * request has had WAKE_PATIENCE. */
struct patience {
    u64 deadline;
    const atomic_bool *stop;
};

/* Everything is borrowed. */
struct wake_request {
    const struct jit_process *process;
    int folder; /* its log_folder */
    const struct patience *patience;
};

/* A runtime that sends us its names, and so needs no log. */
struct name_stream {
    struct name_log *log;
    /* Called several times a second, until it returns false. The code that the process had at the
     * start is `listed` first. */
    bool (*go_on)(void *context, bool listed);
    /* As control_may_list. */
    int (*may_list)(void *context, struct error *err);
    void *context;
};

struct runtime_waker {
    /* -EBUSY if listing the code that it has might harm it just now; NULL if that never can. */
    int (*check_listing)(pid_t pid, const struct patience *patience, struct error *err);
    int (*switch_on)(const struct wake_request *request, struct error *err);
    /* Writes a snapshot anew, or goes on with a log that has stopped. */
    int (*renew)(const struct wake_request *request, struct error *err);
    /* NULL if it writes only when it is asked. */
    int (*switch_off)(const struct wake_request *request, struct error *err);
    /* Fills the stream's log until it is told to stop or the process ends; or NULL. */
    int (*stream)(const struct jit_process *process, const struct name_stream *stream,
                  struct error *err);
    /* It may be asked once it is this old, even if it still seems to be starting; 0 for never. */
    u64 starting_max;
};

bool patience_has_run_out(const struct patience *patience, u64 asked_at);
/* Waits until there is something to read. */
int wake_await_answer(int socket, const struct patience *patience, struct error *err);
/* Returns -ETIMEDOUT. */
int wake_fail_silent(struct error *err);
