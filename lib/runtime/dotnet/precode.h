/* The pages of entry stubs through which .NET calls its methods. A runtime that is woken lists its
 * methods but not these, and a tenth of the samples can land in them. They are known by their
 * first instruction, on x86-64, so finding them needs the right to read the process's memory. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

void precode_each(pid_t pid, void (*take)(void *context, u64 start, u64 size, const char *name),
                  void *context);
