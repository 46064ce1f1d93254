/* How a runtime takes part in the native walk. Before each step from a frame to its caller, the
 * walk offers the frame to every hook in turn, and steps by itself only if all of them pass. */
#pragma once

#include "stream/sample.h"
#include "symbols/unwind/sites.h"
#include "symbols/unwind/whole.h"

/* The frame that a walk has come to. Pointers are borrowed for the call. */
struct walk_frame {
    /* The same throughout a walk: */
    u64 serial; /* differs between walks. One sample may be walked twice, and the last counts */
    const struct sample *sample; /* pid, tid and time are in `who`; `chain` is the kernel's */
    const struct process *process;
    const struct cfi_arch *arch;
    struct sites *sites;    /* for sites_find */
    struct cfi_stack stack; /* the snapshot, for cfi_read */
    struct cfi_frame leaf;  /* the registers that were sampled */

    struct cfi_frame regs; /* this frame's, as far as they are known. A hook may change them */
    struct site site;      /* of regs.pc, less one unless `interrupted` */
    bool interrupted;   /* the leaf, or below a signal frame: it may be anywhere in its function */
    struct site callee; /* of the frame before; SITE_UNMAPPED for the leaf */
    u64 callee_pc;
    bool callee_interrupted;
    const struct walk_hook *callee_hook; /* the hook that stepped here, or NULL */

    bool guessed; /* the step here was by a frame pointer that nothing vouched for */

    enum walk_end end; /* for a hook to set: with HOOK_END, or for a HOOK_CHAIN that fails */
};

enum hook_result {
    HOOK_PASS,        /* the registers are as they were. What it emitted stays, and so does a
                       * `site.row` that it gave */
    HOOK_CALLER,      /* `regs` are the caller's, and `pc` is a return address */
    HOOK_INTERRUPTED, /* the same, but `pc` is where the caller was interrupted */
    HOOK_CHAIN,       /* the snapshot ends here; the kernel's chain may go on from regs' frame
                       * pointer, which must be this frame's */
    HOOK_END,         /* the walk is over, for the reason in `end` */
};

/* What the stage that runs the walks shares among its hooks. The stage defines it. */
struct walk_host;

/* Any function but `step` may be NULL. Without `open`, `state` is NULL. */
struct walk_hook {
    void *(*open)(struct walk_host *host, const char *store);
    void (*close)(void *state);
    /* Between walks, when images have been freed: drops what it can work out again about any. */
    void (*forget)(void *state);
    /* Takes the MMAP, MMAP2, COMM, FORK and EXIT records in time order, before the address spaces
     * do. A sample may still come after the EXIT or exec that ended its process. */
    void (*record)(void *state, const struct record *record);
    /* Called for every frame of every process, so it must pass quickly: by `site.kind`, or by
     * what it remembers of `site.image->index` or `process->index`. The caller's registers are
     * those in `regs.known`: clear what is lost. Its frame may be on another stack. */
    enum hook_result (*step)(void *state, struct walk_frame *frame);
    /* Takes the place of `step` along the kernel's chain: past the snapshot's end, or where there
     * is none. Of the registers it may use only `regs.pc`. `next` is the chain's next return
     * address, or 0. HOOK_CALLER says that it is the caller of this frame, or of the last that was
     * emitted. If all pass, the walk judges that by the site's row, and trusts code with none. */
    enum hook_result (*follow)(void *state, struct walk_frame *frame, u64 next);
    /* `step` has nothing to do where a binary's own table describes the frame, and the step there
     * was no guess. Most frames are such. */
    bool skips_described;
};

/* Opens the hook, after those that were added before. sites_free closes it. */
void sites_add_hook(struct sites *sites, const struct walk_hook *hook, struct walk_host *host);

/* A frame stands in the chain as its pc, unless a hook emits addresses in its place: the innermost
 * function first. Readers look up all but the leaf less one, so a made-up address must not be its
 * function's first. False once the chain is full: the walk then ends as WALK_CUT. */
bool walk_emit(struct walk_frame *frame, u64 address);

/* A caller may be missing after this frame. The walk goes on, but its stack is not whole. */
void walk_may_skip(struct walk_frame *frame);

/* Whether HOOK_CHAIN can go on from the frame record at `fp`. */
bool walk_chain_reaches(const struct walk_frame *frame, u64 fp);

/* If the kernel's signal frame lies at `sp`, sets `regs` to those of the interrupted code. */
bool walk_leave_signal(struct walk_frame *frame, u64 sp);

/* A return address without the signature that arm64's pointer authentication puts in it. */
u64 walk_code_address(const struct cfi_arch *arch, u64 address);
