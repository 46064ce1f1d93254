/* The unwind records of the jitdumps that processes are writing. Zero is empty. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "cfi/table.h"
#include "perfio/sideband.h"

enum {
    JIT_RETIRED_KEPT = 32
};

struct jit_frames {
    struct map dump_by_pid;
    s32 retired[JIT_RETIRED_KEPT];
    size_t retired_count;
    /* Trampolines repeat one record thousands of times, so equal ones share a table. */
    struct intern records;
    struct cfi_table **tables;
    size_t table_capacity;
};

/* Starts to follow the mapped file if it is a jitdump, and ignores any other. */
void jit_frames_mapped(struct jit_frames *frames, const struct mmap_record *mmap);
/* The process has ended. Its dump stays a while, since its last samples may still come. */
void jit_frames_retire(struct jit_frames *frames, s32 pid);
void jit_frames_forget(struct jit_frames *frames, s32 pid);

/* The row for the code that was at `address` at `time`, or NULL. `frames` owns it. */
const struct cfi_row *jit_frames_row(struct jit_frames *frames, const struct cfi_arch *arch,
                                     s32 pid, u64 time, u64 address);
void jit_frames_free(struct jit_frames *frames);
