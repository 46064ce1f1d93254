/* A thread's registers and stack, as the kernel saves them in a sample and in a signal frame. */
#pragma once

#include "cfi/row.h"
#include "perfio/sample.h"

/* The architecture of an event's samples, or NULL if we cannot walk it. `name` is the stream's
 * own word for it, or NULL. */
const struct cfi_arch *snapshot_arch(const char *name, const struct perf_event_attr *attr);

/* False unless the sample has a 64-bit thread's program counter and stack pointer.
 * `stack` borrows from the sample. */
bool snapshot_load(const struct cfi_arch *arch, u64 register_mask, const struct sample *sample,
                   struct cfi_frame *frame, struct cfi_stack *stack);

/* If the kernel's signal frame lies at `sp`, sets `frame` to the code that was interrupted.
 * This is for trampolines with no call frame information: musl's, Go's and arm64's. */
bool snapshot_leave_signal(const struct cfi_arch *arch, const struct cfi_stack *stack, u64 sp,
                           struct cfi_frame *frame);
