/* An interpreter whose frames are on the heap, where they are gone microseconds after a sample.
 *
 * 1. The recorder attaches the runtime's reader (read/reader.h: `learn` and `attach`, which check
 *    the layout against the live process) and asks it for a table (table.h).
 * 2. At the instant of each sample one walker (chain.h) follows that table and copies a few words
 *    of every frame: in BPF on the perf event or the context switch, or through /proc while the
 *    thread is stopped or blocked. They travel in the sample's raw field.
 * 3. stackwalk attaches the reader too. After its native walk it calls `resolve`, which names the
 *    script's frames and says at which native frame each run of them stands.
 * 4. join.c puts them into the chain as made-up addresses. The raw field goes no further.
 *
 * Names are read in step 3, milliseconds after the sample or when the process has ended. By then a
 * function may be freed and its address reused. So let the table copy something that tells one
 * function from another, make it part of the key for reading_recall, and compare it with the
 * process before believing a name. Never put a variable or an argument in a table.
 *
 * Such a reader sets `interpreter`. It needs `step` only to get through compiled code, and emits
 * nothing there. */
#pragma once

#include "runtime/read/reader.h"
#include "runtime/script/table.h"

/* A frame of the native walk. */
struct script_native {
    u64 pc;
    u64 sp;  /* 0 past the snapshot's end */
    u64 end; /* its caller's sp; 0 if the walk did not get there */
    struct site site;
    u32 saved_count;
    u64 saved[12]; /* its callee-saved registers, as far as they are known; the leaf's too */

    /* For `resolve` to set: */
    bool evaluates; /* it is the interpreter's loop */
    bool dropped;   /* it is left out, as a trampoline that repeats a script frame */
    u64 caller;     /* a made-up function to stand above it, such as a wait for the lock */
};

struct script_frame {
    u64 words[SCRIPT_WORDS]; /* numbered as in the table; those that are passing are 0 */

    /* For `resolve` to set: */
    u64 function; /* from reading_function; 0 leaves the frame out. One that cannot be named gets a
                   * name that says so, or its caller would seem to call its callee */
    /* On the outermost frame of a run: this frame and the ones before it that have no place yet
     * take the place of that native frame. Places must not go inwards. */
    struct script_native *at;
    bool above; /* or they become its callers, and it stays */
};

/* One sample. Both arrays begin with the innermost frame.
 *
 * Frames after the last that has a place are those whose native frames the walk did not reach. They
 * take the place of the next that `evaluates`, or else follow the last native frame, and the stack
 * is marked as not whole. */
struct script_stack {
    u64 thread[SCRIPT_WORDS]; /* all 0 for a thread that is in no list */
    struct script_frame *frames;
    size_t frame_count; /* may be 0 */
    struct script_native *natives;
    size_t native_count;
    struct cfi_stack snapshot; /* for cfi_read */
    u64 first_argument;        /* of the system call, if the sample is a wait in one; else 0 */
};

struct script_interpreter {
    /* After `attach`. The table is zero to begin with. */
    void (*describe)(struct reading *reading, struct script_table *table);
    void (*resolve)(struct reading *reading, struct script_stack *stack);
};

/* The native frame whose part of the machine's stack holds this address, or NULL. */
struct script_native *script_native_at(const struct script_stack *stack, u64 address);
/* Whether the value is in the frame's registers or in its part of the snapshot. It may be stale. */
bool script_native_holds(const struct script_stack *stack, const struct script_native *native,
                         u64 value);
