/* What a walk needs of a Go binary's table: the size of each frame at each instruction, and the
 * few functions that are special. The store keeps it in a section of the unwind part. */
#pragma once

#include "symbols/cfi/row.h"
#include "symbols/elf/elffile.h"

#define GO_FRAMES_SECTION ".perfpipe.go"

/* The store holds these numbers: add new ones at the end. */
enum go_role {
    GO_PLAIN,
    GO_ROOT,        /* begins a goroutine, a thread, or the scheduler's work for no goroutine */
    GO_SETS_SP,     /* so only its frame pointer leads to its caller, maybe on another stack */
    GO_SYSTEMSTACK, /* the same, and its argument is the closure that it runs */
    GO_CALLS_C,     /* the same, and its argument is the C function that it runs */
    GO_CALLBACK,    /* runs Go for C */
    GO_LEFT_STACK,  /* stands for the function that took a goroutine to the system stack */
    GO_INJECTED,    /* a signal handler made it look as if the interrupted code had called it */
    GO_HANDLER,     /* the kernel calls it with a signal */
    GO_OPAQUE,      /* nothing leads to its caller */
};

/* One instruction of a function. */
struct go_place {
    u64 entry; /* the function's first address */
    u32 depth; /* how far the stack pointer has moved since then */
    u8 role;
    bool has_frame; /* somewhere in the function */
    bool at_edge;   /* so near a change of depth that the frame record may not be in place */
};

/* Appends the section's contents. False if the file is not Go's. */
bool go_frames_write(struct elffile *file, struct buf *out);

struct go_frames;

/* Takes over `file`, which may be NULL. NULL if it has no such section. */
struct go_frames *go_frames_open(struct elffile *file);
void go_frames_close(struct go_frames *frames);

/* By linked addresses. False outside Go's functions. */
bool go_frames_find(struct go_frames *frames, u64 address, struct go_place *place);

/* Where the frame record of a frame with this stack pointer lies, if it has one. */
u64 go_frame_record(const struct cfi_arch *arch, const struct go_place *place, u64 sp);
/* The reverse. */
u64 go_frame_base(const struct cfi_arch *arch, const struct go_place *place, u64 record);
/* Turns `regs`, whose stack pointer is known, into the caller's. A failure leaves them alone. */
enum cfi_result go_frame_step(const struct cfi_arch *arch, const struct go_place *place,
                              bool interrupted, const struct cfi_stack *stack,
                              struct cfi_frame *regs);
