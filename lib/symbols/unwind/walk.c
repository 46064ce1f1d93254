#include <elf.h>

#include "symbols/unwind/snapshot.h"
#include "symbols/unwind/walker.h"

#define FRAME_SIZE_MAX (64ULL << 20)
#define ARM64_ADDRESS_MASK ((1ULL << 48) - 1) /* pointer authentication signs the bits above */

enum step {
    STEP_CALL,
    STEP_INFERRED, /* by a row worked out from the instructions */
    STEP_GUESS,    /* by a frame pointer that nothing vouches for */
    STEP_SIGNAL,
    STEP_INTERRUPTED, /* to an interrupted frame, by a hook */
    /* These end the walk of the snapshot: */
    STEP_STOP,
    STEP_CHAIN, /* a hook vouches for the frame pointer, wherever it points */
    STEP_FINAL, /* by a hook's word */
};

static enum step stop(struct walker *walker, enum walk_end end)
{
    walker->walk->end = end;
    return STEP_STOP;
}

u64 walk_code_address(const struct cfi_arch *arch, u64 address)
{
    return arch->machine == EM_AARCH64 ? address & ARM64_ADDRESS_MASK : address;
}

bool walk_emit(struct walk_frame *frame, u64 address)
{
    struct walker *walker = (struct walker *)frame;
    if (!walker->emitted)
        walker->walk->length = walker->own;
    walker->emitted = true;
    if (walker->walk->length > WALK_DEPTH_MAX)
        return false;
    walker_add(walker->walk, address);
    return true;
}

void walk_may_skip(struct walk_frame *frame)
{
    ((struct walker *)frame)->skipped = true;
}

bool walk_leave_signal(struct walk_frame *frame, u64 sp)
{
    if (!snapshot_leave_signal(frame->arch, &frame->stack, sp, &frame->regs))
        return false;
    ((struct walker *)frame)->left_stack |=
        snapshot_left_stack(frame->arch, &frame->stack, sp, &frame->regs);
    return true;
}

static bool could_be_on_stack(const struct walker *walker, u64 address)
{
    return address % 8 == 0 && address - walker->floor < FRAME_SIZE_MAX;
}

static bool has_usable_frame_pointer(const struct walker *walker)
{
    return could_be_on_stack(walker, walker_frame_pointer(walker->at.arch, &walker->at.regs));
}

static enum step step_by_row(struct walker *walker, const struct cfi_row *row)
{
    struct walk_frame *at = &walker->at;
    if (row->kind == CFI_OUTERMOST || row->kind == CFI_CORRUPT)
        return stop(walker, row->kind == CFI_OUTERMOST ? WALK_OUTERMOST : WALK_FAULT);
    switch (cfi_step(at->arch, row, &at->stack, &at->regs)) {
    case CFI_DONE:
        break;
    case CFI_PAST_STACK:
        return stop(walker,
                    row->frame_record && !has_usable_frame_pointer(walker) ? WALK_FAULT : WALK_CUT);
    case CFI_UNKNOWN:
        return stop(walker, WALK_NO_CFI);
    case CFI_INVALID:
        return stop(walker, WALK_FAULT);
    }
    if (row->kind == CFI_SIGNAL) {
        walker->left_stack |= snapshot_left_stack(at->arch, &at->stack, walker->floor, &at->regs);
        return STEP_SIGNAL;
    }
    u64 sp = at->regs.registers[at->arch->sp];
    if (sp < walker->floor || (sp == walker->floor && !at->interrupted))
        return stop(walker, WALK_FAULT);
    walker->floor = sp;
    return STEP_CALL;
}

static enum step step_by_frame_pointer(struct walker *walker)
{
    struct walk_frame *at = &walker->at;
    u64 fp = walker_frame_pointer(at->arch, &at->regs);
    if (!could_be_on_stack(walker, fp))
        return stop(walker, WALK_NO_CFI);
    u64 outer, pc;
    if (!cfi_read(&at->stack, fp, &outer) || !cfi_read(&at->stack, fp + 8, &pc))
        return stop(walker, WALK_CUT);
    walker->floor = fp + 16;
    at->regs.pc = pc;
    at->regs.known = 0;
    cfi_set(&at->regs, at->arch->fp, outer);
    if (at->arch->machine == EM_X86_64) /* on arm64 the record can be anywhere in its frame */
        cfi_set(&at->regs, at->arch->sp, walker->floor);
    return STEP_GUESS;
}

/* For code with no row. A frame pointer is the last resort: in code that keeps none, it leads past
 * the true callers. */
static enum step step_undescribed(struct walker *walker)
{
    struct walk_frame *at = &walker->at;
    const struct cfi_row *row =
        at->site.kind == SITE_NATIVE ? sites_infer(at->sites, at->regs.pc, !at->interrupted) : NULL;
    if (!row)
        return step_by_frame_pointer(walker);
    struct cfi_frame before = at->regs;
    u64 floor = walker->floor;
    enum step taken = step_by_row(walker, row);
    if (taken == STEP_STOP && walker->walk->end == WALK_CUT)
        return taken;
    u64 pc = walk_code_address(at->arch, at->regs.pc);
    if (taken == STEP_CALL && sites_find(at->sites, pc - 1).kind != SITE_UNMAPPED)
        return STEP_INFERRED;
    walker->walk->met_unmapped |= taken == STEP_CALL;
    at->regs = before;
    walker->floor = floor;
    return step_by_frame_pointer(walker);
}

/* makecontext gives a fiber the first byte of a function as its return address. */
static bool is_fiber_base(const struct walk_frame *at)
{
    if (at->interrupted || at->site.row || at->site.kind != SITE_NATIVE || at->regs.pc % 16)
        return false;
    const struct cfi_row *row = sites_find(at->sites, at->regs.pc).row;
    return row && !row->cfa_expression && row->cfa_register == at->arch->sp && row->cfa_offset == 8;
}

/* The last frame's address follows no call. */
static void mark_last_exact(struct walk *walk)
{
    walker_add(walk, walk->chain[walk->length - 1]);
    walk->chain[walk->length - 2] = PERF_CONTEXT_USER;
}

static enum step take_hook_result(struct walker *walker, enum hook_result result)
{
    const struct walk_frame *at = &walker->at;
    if (result == HOOK_END || result == HOOK_CHAIN) {
        walker->walk->end = at->end;
        return result == HOOK_END ? STEP_FINAL : STEP_CHAIN;
    }
    if (cfi_knows(&at->regs, at->arch->sp))
        walker->floor = at->regs.registers[at->arch->sp];
    return result == HOOK_CALLER ? STEP_CALL : STEP_INTERRUPTED;
}

static enum step step(struct walker *walker)
{
    struct walk_frame *at = &walker->at;
    at->end = WALK_CUT;
    bool plain = at->site.kind == SITE_NATIVE && at->site.row && at->site.linked && !at->guessed;
    for (const struct open_hook *open = sites_hooks(at->sites); open->hook; open++) {
        if (plain && open->hook->skips_described)
            continue;
        enum hook_result result = open->hook->step(open->state, at);
        if (result == HOOK_PASS)
            continue;
        at->callee_hook = open->hook;
        return take_hook_result(walker, result);
    }
    at->callee_hook = NULL;
    const struct cfi_row *row = at->site.row;
    /* Where arm64's trampoline has a row at all, that row skips the interrupted function. */
    bool described = row && (row->kind != CFI_SIGNAL || at->arch->machine == EM_X86_64);
    if (!described && at->site.kind != SITE_JIT && walk_leave_signal(at, walker->floor))
        return STEP_SIGNAL;
    if (is_fiber_base(at)) {
        mark_last_exact(walker->walk);
        return stop(walker, WALK_OUTERMOST);
    }
    return described ? step_by_row(walker, row) : step_undescribed(walker);
}

bool walker_enter(struct walker *walker, u64 pc, bool interrupted)
{
    struct walk_frame *at = &walker->at;
    struct site site = sites_find(at->sites, pc - !interrupted);
    if (site.kind == SITE_UNMAPPED || pc >= PERF_CONTEXT_MAX) {
        walker->walk->met_unmapped = true;
        return false;
    }
    at->callee = at->site;
    at->site = site;
    at->callee_interrupted = at->interrupted;
    at->interrupted = interrupted;
    at->callee_pc = walker->pc;
    at->regs.pc = walker->pc = pc;
    /* A marker tells readers that the next address is not a return address. */
    if (interrupted)
        walker_add(walker->walk, PERF_CONTEXT_USER);
    walker->own = walker->walk->length;
    walker->emitted = false;
    walker_add(walker->walk, pc);
    return true;
}

/* The handler returns to the trampoline's first byte, which follows no call. */
static void cross_signal(struct walker *walker)
{
    walker->floor = walker->at.regs.registers[walker->at.arch->sp];
    if (!walker->at.interrupted)
        mark_last_exact(walker->walk);
}

/* `last` is the step to the frame where the snapshot's walk stopped, and `taken` how it stopped. */
static void finish(struct walker *walker, enum step last, enum step taken)
{
    struct walk *walk = walker->walk;
    const struct cfi_row *row = walker->at.site.row;
    if (walk->end == WALK_OUTERMOST || taken == STEP_FINAL)
        return;
    bool may_join = taken == STEP_CHAIN ||
                    (has_usable_frame_pointer(walker) && !(row && row->kind == CFI_CORRUPT));
    if (may_join && walker_join_chain(walker))
        return;
    /* A guess that leads nowhere may have been a stale word on the stack. */
    bool doubtful = ((last == STEP_GUESS || last == STEP_INFERRED) && walk->end == WALK_FAULT) ||
                    (last == STEP_GUESS && walk->end == WALK_NO_CFI);
    if (doubtful && !walker->emitted) {
        walk->length--;
        walk->end = WALK_NO_CFI;
    }
}

static void walk_snapshot(struct walker *walker)
{
    struct walk_frame *at = &walker->at;
    struct walk *walk = walker->walk;
    at->leaf = at->regs;
    walker->floor = at->stack.base;
    if (!walker_enter(walker, at->regs.pc, true)) {
        walker_add(walk, PERF_CONTEXT_USER);
        walker->own = walk->length;
        walker_add(walk, at->regs.pc);
    }
    enum step last = STEP_CALL, taken;
    for (;; last = taken) {
        taken = walk->length < WALK_DEPTH_MAX ? step(walker) : stop(walker, WALK_CUT);
        if (taken >= STEP_STOP)
            break;
        if (taken == STEP_SIGNAL)
            cross_signal(walker);
        at->guessed = taken == STEP_GUESS;
        if (!walker_enter(walker, walk_code_address(at->arch, at->regs.pc),
                          taken == STEP_SIGNAL || taken == STEP_INTERRUPTED)) {
            walk->end = taken == STEP_GUESS ? WALK_NO_CFI : WALK_FAULT;
            at->regs.known = 0;
            break;
        }
    }
    finish(walker, last, taken);
    if (walker->left_stack && walk->end != WALK_OUTERMOST)
        walk->end = WALK_ALT_STACK;
}

/* Copies the chain up to its user part, and returns where that begins. */
static size_t copy_kernel_part(const struct sample *sample, struct walk *walk)
{
    size_t i = 0;
    for (; i < sample->chain_length && u64_at(sample->chain, i) != PERF_CONTEXT_USER; i++)
        if (walk->length < WALK_DEPTH_MAX / 2)
            walker_add(walk, u64_at(sample->chain, i));
    u64 context = frames_of(sample).context;
    if (!walk->length && context != PERF_CONTEXT_USER) {
        walker_add(walk, context);
        walker_add(walk, sample->ip);
    }
    return i;
}

void walk_sample(struct sites *sites, const struct cfi_arch *arch, u64 register_mask,
                 const struct sample *sample, struct walk *walk)
{
    walk->length = 0;
    walk->end = WALK_NONE;
    walk->met_unmapped = false;
    struct walker walker = {.at = {.serial = ++walk->serial,
                                   .sample = sample,
                                   .arch = arch,
                                   .sites = sites,
                                   .interrupted = true},
                            .walk = walk,
                            .user_part = copy_kernel_part(sample, walk)};
    bool has_snapshot =
        arch && snapshot_load(arch, register_mask, sample, &walker.at.regs, &walker.at.stack);
    bool has_chain = arch && sample->regs_abi != PERF_SAMPLE_REGS_ABI_32 &&
                     walker.user_part + 1 < sample->chain_length;
    if (!has_snapshot && !has_chain) {
        for (size_t i = walker.user_part;
             i < sample->chain_length && walk->length < WALK_DEPTH_MAX;)
            walker_add(walk, u64_at(sample->chain, i++));
        return;
    }
    sites_enter(sites, arch, &sample->who);
    walker.at.process = sites_process(sites);
    if (has_snapshot)
        walk_snapshot(&walker);
    else
        walker_follow_chain(&walker);
    if (walker.skipped)
        walk->end = WALK_SKIPPED;
}
