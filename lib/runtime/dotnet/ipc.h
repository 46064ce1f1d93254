/* The diagnostics socket of a .NET process, reached from any namespace and as its user. The
 * protocol is ipc-protocol.md in dotnet/diagnostics: one command a connection.
 * Functions that return int give a negative errno on failure. Deadlines are monotonic_ns values. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/msg.h"
#include "runtime/wake/waker.h"

#define DOTNET_ANSWER_WAIT (2 * NS_PER_SECOND)

/* A command's set, then its id. */
enum dotnet_command {
    DOTNET_STOP_TRACING = 0x0201,
    DOTNET_COLLECT_TRACING2 = 0x0203,
    DOTNET_PROCESS_INFO = 0x0400,
    DOTNET_ENABLE_PERF_MAP = 0x0405,
    DOTNET_DISABLE_PERF_MAP = 0x0406,
};

/* A non-blocking descriptor. -ENOENT if the process has no socket: it is not .NET, is still
 * starting, or has its diagnostics off. */
int dotnet_connect(pid_t pid, struct error *err);

/* Sends a command; and replaces `reply` with the answer's payload. What follows that, such as a
 * nettrace, is left to be read from `fd`. -ETIMEDOUT at the deadline; -ENOTSUP if the runtime does
 * not know the command. */
int dotnet_request(int fd, enum dotnet_command command, const struct buf *payload, u64 deadline,
                   struct error *err);
int dotnet_reply(int fd, struct buf *reply, u64 deadline, struct error *err);

/* The answer to DOTNET_COLLECT_TRACING2. The session's nettrace follows on `fd`. */
int dotnet_session_reply(int fd, u64 *session, struct error *err);
/* Sends that command, and waits for its answer. */
int dotnet_start_session(int fd, const struct buf *request, const struct patience *patience,
                         u64 *session, struct error *err);
/* Returns the connection that asked, which the caller closes once the nettrace has ended. */
int dotnet_stop_session(pid_t pid, u64 session);
