#include "runtime/script/join.h"

#include <elf.h>
#include <linux/futex.h>
#include <stdlib.h>

#include "runtime/runtime.h"

enum {
    X86_FIRST_ARGUMENT = 5, /* rdi and rsi, by their DWARF numbers */
    X86_SECOND_ARGUMENT = 4,
    LOOK_AHEAD = 16, /* past frames whose addresses another hook has replaced */
};

struct script_native *script_native_at(const struct script_stack *stack, u64 address)
{
    for (size_t i = 0; i < stack->native_count; i++) {
        struct script_native *native = &stack->natives[i];
        if (native->sp && native->sp <= address && address < native->end)
            return native;
    }
    return NULL;
}

bool script_native_holds(const struct script_stack *stack, const struct script_native *native,
                         u64 value)
{
    for (u32 i = 0; i < native->saved_count; i++)
        if (native->saved[i] == value)
            return true;
    u64 word;
    for (u64 at = native->sp; at < native->end && cfi_read(&stack->snapshot, at, &word); at += 8)
        if (word == value)
            return true;
    return false;
}

static void take_registers(struct script_native *native, const struct walk_frame *frame)
{
    const struct cfi_frame *regs = &frame->regs;
    const struct cfi_row *row = frame->site.row;
    if (cfi_knows(regs, frame->arch->sp))
        native->sp = regs->registers[frame->arch->sp];
    if (row && row->kind == CFI_CALL && !row->cfa_expression && cfi_knows(regs, row->cfa_register))
        native->end = regs->registers[row->cfa_register] + row->cfa_offset;
    for (u32 left = regs->known & frame->arch->callee_saved;
         left && native->saved_count < COUNT_OF(native->saved); left &= left - 1)
        native->saved[native->saved_count++] = regs->registers[__builtin_ctz(left)];
}

/* A thread that hands a lock on is often preempted in that call, but does not wait for the lock. */
static u64 first_argument(const struct walk_frame *frame)
{
    const struct cfi_frame *leaf = &frame->leaf;
    bool x86 = frame->arch->machine == EM_X86_64;
    unsigned first = x86 ? X86_FIRST_ARGUMENT : 0, second = x86 ? X86_SECOND_ARGUMENT : 1;
    bool wakes = cfi_knows(leaf, second) && leaf->registers[second] == FUTEX_WAKE_PRIVATE;
    return cfi_knows(leaf, first) && !wakes ? leaf->registers[first] : 0;
}

void script_join_add(struct script_join *join, const struct walk_frame *frame, bool on_chain)
{
    struct script_stack *stack = &join->stack;
    if (join->serial != frame->serial) {
        join->serial = frame->serial;
        join->on_chain = false;
        stack->native_count = 0;
        stack->snapshot = frame->stack;
        stack->first_argument = first_argument(frame);
    }
    /* The frame at which the snapshot ends is offered again, as the chain's first. */
    bool repeated = on_chain && !join->on_chain && stack->native_count;
    join->on_chain = on_chain;
    if (repeated)
        return;
    GROW(stack->natives, join->native_capacity, stack->native_count + 1);
    struct script_native *native = &stack->natives[stack->native_count++];
    *native = (struct script_native){.pc = frame->regs.pc, .site = frame->site};
    if (!on_chain)
        take_registers(native, frame);
    if (stack->native_count > 1 && !native[-1].end)
        native[-1].end = native->sp;
}

static bool unpack(struct script_join *join, struct reading *reading, struct bytes raw, bool *cut)
{
    struct script_stack *stack = &join->stack;
    struct cursor in = cursor_of(raw.data, raw.size);
    u16 runtime = cursor_u16(&in);
    *cut = cursor_u16(&in);
    u32 used = cursor_u32(&in);
    cursor_copy(&in, stack->thread, sizeof stack->thread);
    const u8 *words = cursor_array(&in, used, sizeof(u64));
    if (in.bad || runtime != runtime_number(reading->runtime))
        return false;

    struct script_table table = {0};
    reading->runtime->reader->interpreter->describe(reading, &table);
    in = cursor_of(words, used * sizeof(u64));
    for (stack->frame_count = 0; cursor_left(&in);) {
        GROW(stack->frames, join->frame_capacity, stack->frame_count + 1);
        struct script_frame *frame = &stack->frames[stack->frame_count++];
        *frame = (struct script_frame){.words = {cursor_u64(&in)}};
        for (u32 i = 1; i < table.frame_word_count; i++)
            if (!(table.frame_words[i].flags & SCRIPT_PASSING))
                frame->words[i] = cursor_u64(&in);
        if (in.bad)
            return false;
    }
    return true;
}

/* How far a rewriting has come. */
struct merge {
    const struct script_stack *stack;
    struct buf *out;
    size_t next_native;
    size_t next_frame;
    size_t placed; /* the frames before this one belong to runs that have a place */
};

static const struct script_native *native_of(struct merge *merge, u64 entry)
{
    const struct script_stack *stack = merge->stack;
    size_t limit = MIN(merge->next_native + LOOK_AHEAD, stack->native_count);
    for (size_t i = merge->next_native; i < limit; i++) {
        if (stack->natives[i].pc == entry) {
            merge->next_native = i + 1;
            return &stack->natives[i];
        }
    }
    return NULL;
}

static bool put_frames(struct merge *merge, size_t end)
{
    size_t before = merge->out->size;
    for (; merge->next_frame < end; merge->next_frame++)
        if (merge->stack->frames[merge->next_frame].function)
            buf_u64(merge->out, merge->stack->frames[merge->next_frame].function);
    return merge->out->size > before;
}

static void put_native(struct merge *merge, const struct script_native *native)
{
    size_t end = merge->next_frame;
    bool stays = true;
    for (size_t i = end; i < merge->placed; i++) {
        const struct script_frame *frame = &merge->stack->frames[i];
        if (frame->at && frame->at > native)
            break;
        end = frame->at ? i + 1 : end;
        stays &= !frame->at || frame->above;
    }
    bool replaced = !stays && put_frames(merge, end);
    if (!replaced && !native->dropped)
        buf_u64(merge->out, native->pc);
    put_frames(merge, end);
    if (native->caller)
        buf_u64(merge->out, native->caller);
}

static bool names_any(const struct script_stack *stack, size_t from)
{
    while (from < stack->frame_count && !stack->frames[from].function)
        from++;
    return from < stack->frame_count;
}

static void rewrite(struct script_join *join, bool cut, struct walk *walk)
{
    const struct script_stack *stack = &join->stack;
    struct merge merge = {.stack = stack, .out = &join->chain, .placed = stack->frame_count};
    while (merge.placed && !stack->frames[merge.placed - 1].at)
        merge.placed--;
    bool has_rest = names_any(stack, merge.placed), in_user = false;
    join->chain.size = 0;
    for (size_t i = 0; i < walk->length; i++) {
        /* The native callers would make a stack that lacks its outer functions look whole. */
        if (cut && merge.next_frame && merge.next_frame == stack->frame_count)
            break;
        u64 entry = walk->chain[i];
        in_user |= entry == PERF_CONTEXT_USER;
        const struct script_native *native = in_user ? native_of(&merge, entry) : NULL;
        if (!native)
            buf_u64(merge.out, entry);
        else if (has_rest && native->evaluates && merge.next_frame == merge.placed)
            break;
        else
            put_native(&merge, native);
    }
    bool unplaced = put_frames(&merge, stack->frame_count);
    size_t length = join->chain.size / sizeof(u64);
    if (cut || length > WALK_DEPTH_MAX || (unplaced && walk->end == WALK_OUTERMOST))
        walk->end = WALK_CUT;
    walk->length = MIN(length, WALK_DEPTH_MAX);
    memcpy(walk->chain, join->chain.data, walk->length * sizeof(u64));
}

bool script_join_finish(struct script_join *join, struct reading *reading, struct bytes raw,
                        bool is_wait, struct walk *walk)
{
    bool cut;
    if (join->serial != walk->serial || !walk->length || !unpack(join, reading, raw, &cut))
        return false;
    if (!is_wait)
        join->stack.first_argument = 0;
    reading->runtime->reader->interpreter->resolve(reading, &join->stack);
    rewrite(join, cut, walk);
    return true;
}

bool script_join_met_jit(const struct script_join *join)
{
    for (size_t i = 0; i < join->stack.native_count; i++)
        if (join->stack.natives[i].site.kind == SITE_JIT)
            return true;
    return false;
}

void script_join_free(struct script_join *join)
{
    free(join->stack.natives);
    free(join->stack.frames);
    buf_free(&join->chain);
}
