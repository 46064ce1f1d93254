#include "runtime/wake/waker.h"

#include <errno.h>
#include <poll.h>

enum {
    SLICE_MS = 20
};

bool patience_has_run_out(const struct patience *patience, u64 asked_at)
{
    u64 now = monotonic_ns();
    return now > patience->deadline ||
           (patience->stop && *patience->stop && now > asked_at + WAKE_PATIENCE);
}

int wake_fail_silent(struct error *err)
{
    fail(err, ETIMEDOUT, "it did not answer in time");
    error_fix(err, "check that it is not hung or frozen, and try again");
    return -ETIMEDOUT;
}

int wake_await_answer(int socket, const struct patience *patience, struct error *err)
{
    struct pollfd watch = {.fd = socket, .events = POLLIN};
    for (u64 asked_at = monotonic_ns(); !patience_has_run_out(patience, asked_at);)
        if (poll(&watch, 1, SLICE_MS) > 0)
            return 0;
    return wake_fail_silent(err);
}
