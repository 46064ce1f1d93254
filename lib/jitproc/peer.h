/* The settings of a target process, and Unix sockets that it listens on, from any namespace.
 * Functions that return int give a negative errno on failure. Deadlines are monotonic_ns values. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/* The value of NAME in the contents of /proc/PID/environ, inside `environment`; NULL if it is
 * unset or empty. */
const char *peer_getenv(struct buf *environment, const char *name);

/* An O_PATH descriptor for `path` as the process sees it, relative paths included. */
int peer_resolve(pid_t pid, const char *path);

/* Connects, as the process's user, to the socket `name` in `folder`. -ECONNREFUSED also if it is
 * another process that listens there. The descriptor is non-blocking. */
int peer_connect(pid_t pid, int folder, const char *name);
int peer_send(int fd, const void *data, size_t size, u64 deadline);
/* Returns the number of bytes, which is below `size` only if the peer closed; or -ETIMEDOUT. */
int peer_receive(int fd, void *data, size_t size, u64 deadline);
