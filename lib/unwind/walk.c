#include "unwind/walk.h"

#include <elf.h>

#include "unwind/snapshot.h"

#define FRAME_SIZE_MAX (64ULL << 20)
#define ARM64_ADDRESS_MASK ((1ULL << 48) - 1) /* pointer authentication signs the bits above */

enum step {
    STEP_CALL,
    STEP_INFERRED, /* by a row worked out from the instructions */
    STEP_GUESS,    /* by a frame pointer that nothing vouches for */
    STEP_SIGNAL,
    STEP_STOP,
};

struct walker {
    struct sites *sites;
    const struct cfi_arch *arch;
    struct walk *walk;
    struct cfi_stack stack;
    struct cfi_frame frame;
    struct site site;
    enum site_kind callee;
    bool exact;    /* the frame was interrupted, and so may be anywhere in its function */
    u64 floor;     /* callers' frames lie above this */
    bool doubtful; /* the last frame is a guess that nothing confirmed */
};

static enum step stop(struct walker *walker, enum walk_end end)
{
    walker->walk->end = end;
    return STEP_STOP;
}

static void add(struct walk *walk, u64 entry)
{
    walk->chain[walk->length++] = entry;
}

static u64 code_address(const struct walker *walker, u64 address)
{
    return walker->arch->machine == EM_AARCH64 ? address & ARM64_ADDRESS_MASK : address;
}

static u64 frame_pointer(const struct walker *walker)
{
    unsigned fp = walker->arch->fp;
    return cfi_knows(&walker->frame, fp) ? walker->frame.registers[fp] : 1;
}

static bool could_be_on_stack(const struct walker *walker, u64 address)
{
    return address % 8 == 0 && address - walker->floor < FRAME_SIZE_MAX;
}

static enum step step_by_row(struct walker *walker, const struct cfi_row *row)
{
    if (row->kind == CFI_OUTERMOST || row->kind == CFI_CORRUPT)
        return stop(walker, row->kind == CFI_OUTERMOST ? WALK_OUTERMOST : WALK_FAULT);
    switch (cfi_step(walker->arch, row, &walker->stack, &walker->frame)) {
    case CFI_DONE:
        break;
    case CFI_PAST_STACK:
        if (row->frame_record && !could_be_on_stack(walker, frame_pointer(walker)))
            return stop(walker, WALK_FAULT);
        return stop(walker, WALK_CUT);
    case CFI_UNKNOWN:
        return stop(walker, WALK_NO_CFI);
    case CFI_INVALID:
        return stop(walker, WALK_FAULT);
    }
    if (row->kind == CFI_SIGNAL)
        return STEP_SIGNAL;
    u64 sp = walker->frame.registers[walker->arch->sp];
    if (sp < walker->floor || (sp == walker->floor && !walker->exact))
        return stop(walker, WALK_FAULT);
    walker->floor = sp;
    return STEP_CALL;
}

static enum step step_by_frame_pointer(struct walker *walker)
{
    const struct cfi_arch *arch = walker->arch;
    u64 fp = frame_pointer(walker);
    if (!fp && walker->site.kind == SITE_GO && !walker->exact)
        return stop(walker, WALK_OUTERMOST);
    if (!could_be_on_stack(walker, fp))
        return stop(walker, WALK_NO_CFI);
    u64 outer, pc;
    if (!cfi_read(&walker->stack, fp, &outer) || !cfi_read(&walker->stack, fp + 8, &pc))
        return stop(walker, WALK_CUT);
    walker->floor = fp + 16;
    walker->frame.pc = pc;
    walker->frame.known = 0;
    cfi_set(&walker->frame, arch->fp, outer);
    if (arch->machine == EM_X86_64) /* on arm64 the record can be anywhere in its frame */
        cfi_set(&walker->frame, arch->sp, walker->floor);
    return STEP_GUESS;
}

/* CPython's x86-64 trampoline takes 16 bytes, between two frames of the interpreter. Most builds
 * give it no frame pointer, and its unwind record waits in a buffer or is never written. */
static bool leave_python_trampoline(struct walker *walker)
{
    const struct cfi_arch *arch = walker->arch;
    u64 sp = walker->floor;
    u64 slot, pc;
    if (arch->machine != EM_X86_64 || walker->site.kind != SITE_JIT ||
        walker->callee != SITE_PYTHON || !cfi_read(&walker->stack, sp, &slot) ||
        !cfi_read(&walker->stack, sp + 8, &pc) ||
        sites_find(walker->sites, pc - 1).kind != SITE_PYTHON)
        return false;
    if (frame_pointer(walker) == sp)
        cfi_set(&walker->frame, arch->fp, slot);
    walker->frame.pc = pc;
    walker->floor = sp + 16;
    cfi_set(&walker->frame, arch->sp, walker->floor);
    return true;
}

/* Go's rows cannot restore the frame pointer, so they serve only until a frame is set up. */
static bool is_frameless_go(const struct walker *walker)
{
    const struct cfi_row *row = walker->site.row;
    if (!walker->exact || !row)
        return false;
    if (walker->arch->machine == EM_AARCH64)
        return !row->rule_count;
    return frame_pointer(walker) != walker->floor + (u64)row->cfa_offset - 16;
}

/* For code with no row. A frame pointer is the last resort: in code that keeps none, it leads past
 * the true callers. */
static enum step step_undescribed(struct walker *walker)
{
    const struct cfi_row *row =
        walker->site.kind == SITE_NATIVE || walker->site.kind == SITE_PYTHON
            ? sites_infer(walker->sites, code_address(walker, walker->frame.pc), !walker->exact)
            : NULL;
    if (!row)
        return step_by_frame_pointer(walker);
    struct cfi_frame before = walker->frame;
    u64 floor = walker->floor;
    enum step taken = step_by_row(walker, row);
    if (taken == STEP_STOP && walker->walk->end == WALK_CUT)
        return taken;
    u64 pc = code_address(walker, walker->frame.pc);
    if (taken == STEP_CALL && sites_find(walker->sites, pc - 1).kind != SITE_UNMAPPED)
        return STEP_INFERRED;
    walker->walk->met_unmapped |= taken == STEP_CALL;
    walker->frame = before;
    walker->floor = floor;
    return step_by_frame_pointer(walker);
}

/* makecontext gives a fiber the first byte of a function as its return address. */
static bool is_fiber_base(const struct walker *walker)
{
    u64 pc = walker->frame.pc;
    if (walker->exact || walker->site.row || walker->site.kind != SITE_NATIVE || pc % 16)
        return false;
    const struct cfi_row *row = sites_find(walker->sites, pc).row;
    return row && !row->cfa_expression && row->cfa_register == walker->arch->sp &&
           row->cfa_offset == 8;
}

/* The last frame's address follows no call. */
static void mark_last_exact(struct walk *walk)
{
    add(walk, walk->chain[walk->length - 1]);
    walk->chain[walk->length - 2] = PERF_CONTEXT_USER;
}

static enum step step(struct walker *walker)
{
    const struct cfi_row *row = walker->site.row;
    if (walker->site.kind == SITE_GO && !is_frameless_go(walker))
        row = NULL;
    if (leave_python_trampoline(walker))
        return STEP_CALL;
    /* Where arm64's trampoline has a row at all, that row skips the interrupted function. */
    bool described = row && (row->kind != CFI_SIGNAL || walker->arch->machine == EM_X86_64);
    if (!described && walker->site.kind != SITE_JIT &&
        snapshot_leave_signal(walker->arch, &walker->stack, walker->floor, &walker->frame))
        return STEP_SIGNAL;
    if (is_fiber_base(walker)) {
        mark_last_exact(walker->walk);
        return stop(walker, WALK_OUTERMOST);
    }
    return described ? step_by_row(walker, row) : step_undescribed(walker);
}

/* Makes `pc` the current frame, unless it is not code. */
static bool enter(struct walker *walker, u64 pc, bool exact)
{
    struct site site = sites_find(walker->sites, pc - !exact);
    if (site.kind == SITE_UNMAPPED || pc >= PERF_CONTEXT_MAX) {
        walker->walk->met_unmapped = true;
        return false;
    }
    walker->callee = walker->site.kind;
    walker->site = site;
    walker->exact = exact;
    /* A marker tells readers that the next address is not a return address. */
    if (exact)
        add(walker->walk, PERF_CONTEXT_USER);
    add(walker->walk, pc);
    return true;
}

/* The handler returns to the trampoline's first byte, which follows no call. */
static void cross_signal(struct walker *walker)
{
    walker->floor = walker->frame.registers[walker->arch->sp];
    if (!walker->exact)
        mark_last_exact(walker->walk);
}

static void walk_snapshot(struct walker *walker)
{
    struct walk *walk = walker->walk;
    enum step last = STEP_CALL;
    for (;;) {
        enum step taken = walk->length < WALK_DEPTH_MAX ? step(walker) : stop(walker, WALK_CUT);
        if (taken == STEP_SIGNAL)
            cross_signal(walker);
        if (taken == STEP_STOP)
            break;
        if (!enter(walker, code_address(walker, walker->frame.pc), taken == STEP_SIGNAL)) {
            walk->end = taken == STEP_GUESS ? WALK_NO_CFI : WALK_FAULT;
            walker->frame.known = 0;
            break;
        }
        last = taken;
    }
    /* A guess that leads nowhere may have been a stale word on the stack. */
    walker->doubtful = (last != STEP_CALL && last != STEP_SIGNAL && walk->end == WALK_FAULT) ||
                       (last == STEP_GUESS && walk->end == WALK_NO_CFI);
}

static bool keeps_frame_pointer(struct site site)
{
    const struct cfi_row *row = site.row;
    /* A function that realigns its stack finds its frame by an expression, and has a record too. */
    return !row || row->go || row->frame_record || (row->kind == CFI_CALL && row->cfa_expression);
}

/* The kernel followed frame pointers from `fp`, and listed the return addresses from `next` on.
 * Retraces that inside the snapshot. If it leaves where our walk did, the rest is ours too. */
static bool join_chain(struct walker *walker, const struct sample *sample, size_t next, u64 fp)
{
    u64 outer, pc;
    while (cfi_read(&walker->stack, fp, &outer) && cfi_read(&walker->stack, fp + 8, &pc)) {
        if (next >= sample->chain_length ||
            code_address(walker, u64_at(sample->chain, next++) ^ pc))
            return false;
        fp = outer;
    }
    /* Go moves between stacks, and its frame pointers follow. */
    if (fp != frame_pointer(walker) ||
        (!could_be_on_stack(walker, fp) && walker->site.kind != SITE_GO))
        return false;
    struct walk *walk = walker->walk;
    size_t before = walk->length;
    while (next < sample->chain_length && walk->length < WALK_DEPTH_MAX &&
           keeps_frame_pointer(walker->site) &&
           enter(walker, code_address(walker, u64_at(sample->chain, next++)), false))
        continue;
    if (walk->length == before)
        return false;
    bool outermost = walker->site.row && walker->site.row->kind == CFI_OUTERMOST;
    walk->end = outermost ? WALK_OUTERMOST : WALK_CUT;
    return true;
}

/* Copies the chain up to its user part, and returns where that begins. */
static size_t copy_kernel_part(const struct sample *sample, struct walk *walk)
{
    size_t i = 0;
    for (; i < sample->chain_length && u64_at(sample->chain, i) != PERF_CONTEXT_USER; i++)
        if (walk->length < WALK_DEPTH_MAX / 2)
            add(walk, u64_at(sample->chain, i));
    u64 context = frames_of(sample).context;
    if (!walk->length && context != PERF_CONTEXT_USER) {
        add(walk, context);
        add(walk, sample->ip);
    }
    return i;
}

void walk_sample(struct sites *sites, const struct cfi_arch *arch, u64 register_mask,
                 const struct sample *sample, struct walk *walk)
{
    struct walker walker = {.sites = sites, .arch = arch, .walk = walk, .exact = true};
    walk->length = 0;
    walk->end = WALK_NONE;
    walk->met_unmapped = false;
    size_t user_part = copy_kernel_part(sample, walk);
    if (!arch || !snapshot_load(arch, register_mask, sample, &walker.frame, &walker.stack)) {
        while (user_part < sample->chain_length && walk->length < WALK_DEPTH_MAX)
            add(walk, u64_at(sample->chain, user_part++));
        return;
    }

    sites_enter(sites, arch, &sample->who);
    walker.floor = walker.stack.base;
    u64 first_fp = frame_pointer(&walker);
    if (!enter(&walker, walker.frame.pc, true)) {
        add(walk, PERF_CONTEXT_USER);
        add(walk, walker.frame.pc);
    }
    walk_snapshot(&walker);
    if (walk->end == WALK_OUTERMOST)
        return;
    /* Past the marker and the leaf, the kernel's chain holds return addresses. */
    bool corrupt = walker.site.row && walker.site.row->kind == CFI_CORRUPT;
    if (!corrupt && join_chain(&walker, sample, user_part + 2, first_fp))
        return;
    if (walker.doubtful) {
        walk->length--;
        walk->end = WALK_NO_CFI;
    }
}
