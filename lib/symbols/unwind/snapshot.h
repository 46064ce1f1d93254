/* A thread's registers and stack, as the kernel saves them in a sample and in a signal frame. */
#pragma once

#include "stream/sample.h"
#include "symbols/cfi/row.h"

/* The architecture of an event's samples, or NULL if we cannot walk it. `name` is the stream's
 * own word for it, or NULL. */
const struct cfi_arch *snapshot_arch(const char *name, const struct perf_event_attr *attr);

/* False unless the sample has a 64-bit thread's program counter and stack pointer.
 * `stack` borrows from the sample. */
bool snapshot_load(const struct cfi_arch *arch, u64 register_mask, const struct sample *sample,
                   struct cfi_frame *frame, struct cfi_stack *stack);

/* If the kernel's signal frame lies at `sp`, sets `frame` to the code that was interrupted.
 * This is for trampolines with no call frame information, such as musl's and arm64's. */
bool snapshot_leave_signal(const struct cfi_arch *arch, const struct cfi_stack *stack, u64 sp,
                           struct cfi_frame *frame);
/* Whether the signal frame at `sp` lies on an alternate stack, and the `interrupted` code did not.
 */
bool snapshot_left_stack(const struct cfi_arch *arch, const struct cfi_stack *stack, u64 sp,
                         const struct cfi_frame *interrupted);
