/* What a machine instruction does to the flow of control and to the stack. */
#pragma once

#include "base/cursor.h"
#include "symbols/cfi/row.h"

enum flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* to the next instruction or to the target */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_RETURN, /* or a jump that can only be to another function */
    FLOW_END,    /* a trap, a jump to who knows where, or bytes that we cannot decode */
};

enum stack_change {
    SP_ADD,     /* sp += amount */
    SP_FROM_FP, /* sp = fp + amount */
    SP_LOST,
    FP_FROM_SP, /* fp = sp + amount */
};

/* The two registers that a caller's frame cannot do without. */
enum kept {
    KEPT_FP,
    KEPT_LINK,
    KEPT_COUNT,
};

struct instruction {
    enum flow flow;
    s64 target; /* from the instruction's end */
    /* Of a call, or of a jump whose flow is FLOW_END: */
    bool indirect;
    bool through_slot; /* its target is in the word at `target` */
    bool leaves;       /* it has a form that compilers keep for tail calls */
    enum stack_change change;
    s64 amount;
    /* After that change, it moves these registers to or from sp + place. */
    bool stores;
    bool moves[KEPT_COUNT];
    s64 place[KEPT_COUNT];
};

/* Each takes one instruction from the cursor. */
struct instruction cfi_decode_x86_64(struct cursor *in);
struct instruction cfi_decode_arm64(struct cursor *in);
struct instruction cfi_decode_instruction(const struct cfi_arch *arch, struct cursor *in);
