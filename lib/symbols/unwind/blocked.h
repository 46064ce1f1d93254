/* The registers of a blocked thread, found without stopping it, in the order of a sample's. */
#pragma once

#include "base/intern.h"
#include "os/maps.h"
#include "symbols/cfi/table.h"
#include "symbols/unwind/regs.h"

/* The kernel shows the stack pointer and the program counter; the rest are UNWIND_REG_UNKNOWN.
 * Returns 0, -EAGAIN if the thread is not blocked in a program, or another negative errno. */
int blocked_registers(pid_t tid, u64 regs[UNWIND_REG_COUNT]);

/* The call frame information of the binaries in which threads wait. Zero is empty. */
struct blocked_files {
    struct intern keys;
    struct cfi_table **tables; /* by the ids of `keys`; NULL where unreadable */
    size_t capacity;
};

/* All borrowed. */
struct blocked_thread {
    struct blocked_files *files;
    pid_t tid;
    int memory; /* /proc/PID/mem */
    const struct proc_maps *maps;
    struct cfi_stack stack; /* from the stack pointer */
};

/* Adds the frame pointer, worked out from the stack and the code, if a walk will need it. */
void blocked_find_frame(const struct blocked_thread *thread, u64 regs[UNWIND_REG_COUNT]);
void blocked_files_free(struct blocked_files *files);
