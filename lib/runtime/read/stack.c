#include "runtime/read/stack.h"

enum {
    PAGE = 4096,
    PAGE_WORDS = PAGE / sizeof(u64),
    COPY_MAX = 512 << 10,
    MARGIN = 2048,         /* what a step may need above the stack or frame pointer */
    FRAME_MAX = 128 << 10, /* native code keeps buffers on the stack */
    READS_KEPT = 32,
    READS_PER_CHANGE = 3,
};

#define READ_GAP NS_PER_MS /* closer reads count as one */

/* What the last reads found in one page. */
struct history {
    u64 times[READS_KEPT];
    u64 count;
    struct {
        u16 hash;
        u8 streak; /* of earlier reads that agree with the last */
        u8 changes;
    } words[PAGE_WORDS];
};

static struct history *note_read(struct reading *reading, u64 page, const u64 *words)
{
    struct history *history = reading_recall(reading, READING_KEY_STACK | page);
    if (!history)
        history = reading_remember(reading, READING_KEY_STACK | page, sizeof *history);
    u64 now = monotonic_ns();
    bool first = !history->count;
    bool counts = first || now > history->times[(history->count - 1) % READS_KEPT] + READ_GAP;
    if (counts)
        history->times[history->count++ % READS_KEPT] = now;
    for (size_t i = 0; i < PAGE_WORDS; i++) {
        u16 hash = (u16)(words[i] * GOLDEN_RATIO >> 48);
        if (!first && hash != history->words[i].hash) {
            history->words[i].streak = 0;
            history->words[i].changes += history->words[i].changes < READS_KEPT;
        } else if (!first && counts) {
            history->words[i].streak += history->words[i].streak < READS_KEPT - 1;
        }
        history->words[i].hash = hash;
    }
    return history;
}

/* A thread that has waited ever since the sample needs no read before it. */
static bool is_at_rest(struct stack_copy *copy, struct reading *reading, u64 base)
{
    for (size_t done = 0; !copy->at_rest; done += PAGE) {
        u8 now[PAGE];
        size_t size = MIN(copy->snapshot - done, sizeof now);
        if (!memory_copy_now(&reading->memory, base + done, now, size) ||
            memcmp(now, copy->bytes.data + done, size) != 0)
            copy->at_rest = -1;
        else if (done + size == copy->snapshot)
            copy->at_rest = 1;
    }
    return copy->at_rest > 0;
}

static bool add_page(struct stack_copy *copy, struct reading *reading, u64 base)
{
    u64 words[PAGE_WORDS], end = base + copy->bytes.size, page = end - end % PAGE;
    if (copy->bytes.size + PAGE > COPY_MAX || !memory_copy_now(&reading->memory, page, words, PAGE))
        return false;
    const struct history *history = note_read(reading, page, words);
    for (size_t i = 0; i < PAGE_WORDS; i++) {
        unsigned streak = history->words[i].streak, changes = history->words[i].changes;
        bool steady = streak >= MIN(changes * READS_PER_CHANGE, READS_KEPT - 1);
        /* Reads may lag by more than are kept. */
        bool spans = streak == READS_KEPT - 1 && !changes;
        spans |= history->times[(history->count - 1 - streak) % READS_KEPT] <= reading->time;
        if (!(steady && spans) && (changes || !is_at_rest(copy, reading, base)))
            words[i] = 0;
    }
    buf_add(&copy->bytes, (u8 *)words + end % PAGE, PAGE - end % PAGE);
    return true;
}

/* The thread may spend most of its time under other callers, whose frames are steady too. So the
 * last return address of the snapshot must still be in its place. */
static bool is_joined(struct reading *reading, const struct walk_frame *frame, u64 sp)
{
    for (u64 at = sp - 8, word; sp - at <= MARGIN && at >= frame->stack.base; at -= 8)
        if (cfi_read(&frame->stack, at, &word) && word == frame->regs.pc)
            return memory_u64(&reading->memory, at) == word;
    return true;
}

static u64 reach_of(const struct walk_frame *frame, u64 sp)
{
    const struct cfi_frame *regs = &frame->regs;
    const struct cfi_row *row = frame->site.row;
    u64 top = cfi_knows(regs, frame->arch->fp) ? regs->registers[frame->arch->fp] : sp;
    if (row && !row->cfa_expression && cfi_knows(regs, row->cfa_register))
        top = regs->registers[row->cfa_register] + (u64)row->cfa_offset;
    else if (top - sp > 2 * PAGE) /* JIT code leaves the register to a frame far out */
        top = sp;
    return (top - sp < FRAME_MAX ? top : sp) + MARGIN;
}

void stack_extend(struct stack_copy *copy, struct reading *reading, struct walk_frame *frame)
{
    struct cfi_stack *stack = &frame->stack;
    if (!cfi_knows(&frame->regs, frame->arch->sp) || !stack->size)
        return;
    u64 sp = frame->regs.registers[frame->arch->sp], reach = reach_of(frame, sp);
    u64 end = stack->base + stack->size;
    if (sp - stack->base > stack->size || reach <= end)
        return;
    if (copy->serial != frame->serial) {
        *copy = (struct stack_copy){.bytes = copy->bytes, .serial = frame->serial};
        /* The kernel stops at a page that was never touched, which need not be the stack's end.
         * An odd size is that of a main thread's stack, trimmed at its first frame. */
        copy->ended = end % sizeof(u64) || (end % PAGE && stack->size % 512);
        if (copy->ended)
            return;
        copy->snapshot = stack->size;
        copy->bytes.size = 0;
        buf_add(&copy->bytes, stack->data, stack->size);
        copy->ended = !is_joined(reading, frame, sp);
    }
    while (!copy->ended && stack->base + copy->bytes.size < reach)
        copy->ended = !add_page(copy, reading, stack->base);
    if (copy->snapshot)
        *stack = (struct cfi_stack){stack->base, copy->bytes.data, copy->bytes.size};
    reading->memory.bad = false;
}
