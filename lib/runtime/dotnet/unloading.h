/* Every .NET from 3.1 to 10 can crash if it unloads an assembly while it lists its methods, whether
 * for a perf map or for a rundown. So it is watched for a moment before each such request. */
#pragma once

#include <sys/types.h>

#include "runtime/wake/waker.h"

/* -EBUSY if it loaded or unloaded a collectible assembly meanwhile, and -ETIMEDOUT if it did not
 * answer. Otherwise 0, also where it cannot be watched: the request then fails by itself. */
int dotnet_check_unloading(pid_t pid, const struct patience *patience, struct error *err);
