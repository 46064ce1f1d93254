/* The meaning of the arm64 instructions that shape a frame. */
#include "symbols/cfi/instruction.h"

enum {
    FP = 29,
    LINK = 30,
    SP = 31,
};

static u32 field(u32 word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static s64 signed_field(u32 word, unsigned low, unsigned width)
{
    s64 sign = 1LL << (width - 1);
    return ((s64)field(word, low, width) ^ sign) - sign;
}

static struct instruction branch(enum flow flow, s64 words)
{
    return (struct instruction){.flow = flow, .target = (words - 1) * 4};
}

static struct instruction flow_of(u32 word)
{
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        return branch(word >> 31 ? FLOW_CALL : FLOW_JUMP, signed_field(word, 0, 26));
    if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
        return branch(FLOW_BRANCH, signed_field(word, 5, 19));
    if ((word & 0x7e000000) == 0x36000000) /* tbz, tbnz */
        return branch(FLOW_BRANCH, signed_field(word, 5, 14));
    if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff) /* ret, retaa, retab */
        return branch(FLOW_RETURN, 0);
    if ((word & 0xfeff0000) == 0xd63f0000) /* blr */
        return (struct instruction){.flow = FLOW_CALL, .indirect = true};
    if ((word & 0xfeff0000) == 0xd61f0000) /* br */
        return (struct instruction){.flow = FLOW_END, .indirect = true};
    /* brk and udf */
    bool ends = word >> 25 == 0x6b || (word & 0xffe00000) == 0xd4200000 || word >> 16 == 0;
    return branch(ends ? FLOW_END : FLOW_NEXT, 0);
}

static struct instruction add_immediate(u32 word)
{
    u32 to = field(word, 0, 5), from = field(word, 5, 5);
    s64 amount = (s64)field(word, 10, 12) << (field(word, 22, 1) ? 12 : 0);
    if (field(word, 30, 1))
        amount = -amount;
    if (to == SP)
        return (struct instruction){.change = from == SP   ? SP_ADD
                                              : from == FP ? SP_FROM_FP
                                                           : SP_LOST,
                                    .amount = amount};
    if (to == FP && from == SP)
        return (struct instruction){.change = FP_FROM_SP, .amount = amount};
    return (struct instruction){0};
}

static void add_move(struct instruction *instruction, u32 number, s64 place)
{
    enum kept kept = number == FP ? KEPT_FP : KEPT_LINK;
    if (number != FP && number != LINK)
        return;
    instruction->moves[kept] = true;
    instruction->place[kept] = place;
}

/* A load or store at the stack pointer. The two bits of `mode` are 1 to advance it afterwards, 3 to
 * advance it first, and otherwise leave it. */
static struct instruction transfer(u32 word, bool is_pair, u32 mode, s64 offset)
{
    struct instruction instruction = {.amount = mode & 1 ? offset : 0,
                                      .stores = !field(word, 22, 1)};
    s64 place = mode == 1 ? -offset : mode == 3 ? 0 : offset;
    if (field(word, 26, 1) || word >> 30 != (is_pair ? 2 : 3)) /* not whole general registers */
        return instruction;
    add_move(&instruction, field(word, 0, 5), place);
    if (is_pair)
        add_move(&instruction, field(word, 10, 5), place + 8);
    return instruction;
}

struct instruction cfi_decode_arm64(struct cursor *in)
{
    u32 word = cursor_u32(in);
    if ((word & 0xbf800000) == 0x91000000)
        return add_immediate(word);
    /* add or sub of a register, and the logical operations, with sp as their result */
    if (((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000) &&
        field(word, 0, 5) == SP)
        return (struct instruction){.change = SP_LOST};
    bool at_sp = field(word, 5, 5) == SP;
    if (at_sp && (word & 0x3a000000) == 0x28000000) {
        unsigned scale = field(word, 26, 1) ? 2 + (word >> 30) : 2 + (word >> 31);
        return transfer(word, true, field(word, 23, 2), signed_field(word, 15, 7) * (1 << scale));
    }
    if (at_sp && (word & 0x3b200000) == 0x38000000)
        return transfer(word, false, field(word, 10, 2), signed_field(word, 12, 9));
    if (at_sp && (word & 0xff800000) == 0xf9000000)
        return transfer(word, false, 0, (s64)field(word, 10, 12) * 8);
    return flow_of(word);
}
