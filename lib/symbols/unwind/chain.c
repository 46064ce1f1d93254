/* The kernel's chain: the return addresses that it found by following frame pointers. An entry is
 * the caller of the one before only if that one's function had set up a frame record. */
#include "symbols/unwind/walker.h"

enum link {
    LINK_SOUND,
    LINK_SKIPS,
    LINK_LAST, /* a hook has ended the walk */
};

static u64 entry_at(const struct walker *walker, size_t index)
{
    const struct sample *sample = walker->at.sample;
    return index < sample->chain_length
               ? walk_code_address(walker->at.arch, u64_at(sample->chain, index))
               : 0;
}

static bool keeps_frame_pointer(const struct walker *walker)
{
    const struct walk_frame *at = &walker->at;
    const struct cfi_row *row = at->site.row;
    if (!row && at->site.kind == SITE_NATIVE)
        row = sites_infer(at->sites, at->regs.pc, !at->interrupted);
    if (!row)
        return true;
    if (row != at->site.row)
        return cfi_restores_frame_pointer(at->arch, row);
    /* A function that realigns its stack finds its frame by an expression, and has a record too. */
    return row->frame_record || (row->kind == CFI_CALL && row->cfa_expression);
}

static enum link judge_link(struct walker *walker, u64 next)
{
    struct walk_frame *at = &walker->at;
    for (const struct open_hook *open = sites_hooks(at->sites); open->hook; open++) {
        enum hook_result result =
            open->hook->follow ? open->hook->follow(open->state, at, next) : HOOK_PASS;
        if (result == HOOK_END)
            walker->walk->end = at->end;
        if (result != HOOK_PASS)
            return result == HOOK_END ? LINK_LAST : LINK_SOUND;
    }
    return keeps_frame_pointer(walker) ? LINK_SOUND : LINK_SKIPS;
}

/* Retraces the kernel's way inside the snapshot. Returns the index of the entry that it read from
 * the frame record at `fp`, where that is the first outside the snapshot; or else 0. */
static size_t entry_from(const struct walker *walker, u64 fp)
{
    const struct walk_frame *at = &walker->at;
    u64 record = walker_frame_pointer(at->arch, &at->leaf), outer, pc;
    size_t next = walker->user_part + 2;
    while (cfi_read(&at->stack, record, &outer) && cfi_read(&at->stack, record + 8, &pc)) {
        if (next >= at->sample->chain_length ||
            entry_at(walker, next++) != walk_code_address(at->arch, pc))
            return 0;
        record = outer;
    }
    return record == fp && next < at->sample->chain_length ? next : 0;
}

bool walk_chain_reaches(const struct walk_frame *frame, u64 fp)
{
    return entry_from((const struct walker *)frame, fp);
}

/* The frame at which the snapshot ends is offered again. What a hook has emitted for it stands. */
static enum link judge_first_link(struct walker *walker, u64 next)
{
    size_t length = walker->walk->length;
    bool emitted = walker->emitted, skipped = walker->skipped;
    enum link link = judge_link(walker, next);
    if (emitted) {
        walker->walk->length = length;
        walker->skipped = skipped;
    }
    return link;
}

bool walker_join_chain(struct walker *walker)
{
    struct walk_frame *at = &walker->at;
    struct walk *walk = walker->walk;
    size_t first = entry_from(walker, walker_frame_pointer(at->arch, &at->regs)), next = first;
    for (; first && walk->length < WALK_DEPTH_MAX; next++) {
        u64 pc = entry_at(walker, next);
        enum link link = (next == first ? judge_first_link : judge_link)(walker, pc);
        if (link == LINK_LAST)
            return true;
        if (link == LINK_SKIPS || !pc || !walker_enter(walker, pc, false))
            break;
        at->regs.known = 0;
    }
    if (next == first)
        return false;
    walk->end = at->site.row && at->site.row->kind == CFI_OUTERMOST ? WALK_OUTERMOST : WALK_CUT;
    return true;
}

void walker_follow_chain(struct walker *walker)
{
    const struct sample *sample = walker->at.sample;
    struct walk *walk = walker->walk;
    size_t next = walker->user_part;
    if (walker_enter(walker, entry_at(walker, next + 1), true)) {
        for (next += 2; walk->length < WALK_DEPTH_MAX; next++) {
            u64 pc = entry_at(walker, next);
            bool skipped = walker->skipped;
            enum link link = judge_link(walker, pc);
            if (link == LINK_LAST)
                return;
            /* Past a thread's first function, the chain is garbage and skips nothing. */
            if (!pc || !walker_enter(walker, pc, false)) {
                walker->skipped = skipped;
                walk->met_unmapped = false;
                break;
            }
            walker->skipped |= link == LINK_SKIPS;
        }
    }
    while (next < sample->chain_length && walk->length < WALK_DEPTH_MAX)
        walker_add(walk, u64_at(sample->chain, next++));
}
