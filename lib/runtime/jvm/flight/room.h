/* Whether a JVM can afford its flight recorder. Each gives 0, or a negative errno with the cause.
 */
#pragma once

#include "runtime/wake/waker.h"

/* The limits above it, which can be read without asking it anything. */
int flight_check_limits(const struct jit_process *process, struct error *err);
/* Its own limits, and the disks that it would write to. */
int flight_check_inside(const struct wake_request *request, struct error *err);
/* A JVM aborts if it cannot write a chunk. */
int flight_check_disk(int folder, const char *path, struct error *err);
