/* One row of call frame information, and the step from a frame to its caller that it describes. */
#pragma once

#include <string.h>

#include "base/base.h"

enum {
    CFI_REGISTERS = 32
};

/* Registers go by their DWARF numbers. */
struct cfi_arch {
    u16 machine; /* EM_X86_64 or EM_AARCH64 */
    u8 register_count;
    u8 sp;
    u8 fp;
    u8 return_address;
    u32 callee_saved; /* a bit per register */
};

extern const struct cfi_arch cfi_x86_64;
extern const struct cfi_arch cfi_arm64;

/* A decoded DWARF expression is an array of these, which ends with atom 0. */
struct cfi_op {
    u32 atom;
    u32 offset; /* in the encoded expression: branches aim at it */
    u64 first;
    u64 second;
};

enum cfi_rule_kind {
    CFI_AT_OFFSET, /* saved at the frame address plus `offset` */
    CFI_AT_EXPRESSION,
    CFI_IS_EXPRESSION,
};

struct cfi_rule {
    u8 target;
    u8 kind;
    s32 offset;
    const struct cfi_op *expression;
};

enum cfi_row_kind {
    CFI_MISSING,   /* nothing describes this address */
    CFI_CORRUPT,   /* something does, and makes no sense */
    CFI_OUTERMOST, /* the frame has no caller */
    CFI_CALL,
    CFI_SIGNAL, /* the caller was interrupted, so its address is not a return address */
};

struct cfi_row {
    u8 kind;
    bool frame_record; /* the frame pointer and the return address are saved side by side */
    u8 cfa_register;   /* the frame address is this register plus `cfa_offset`, */
    s32 cfa_offset;    /* unless there is an expression */
    s32 record_offset; /* of the frame record, from the frame address */
    u32 rule_count;    /* a register with no rule keeps its value */
    const struct cfi_op *cfa_expression;
    struct cfi_rule rules[];
};

/* A copy of a stack from `base` upwards. The bytes are borrowed. */
struct cfi_stack {
    u64 base;
    const u8 *data;
    size_t size;
};

struct cfi_frame {
    u64 pc;
    u32 known; /* a bit per register */
    u64 registers[CFI_REGISTERS];
};

enum cfi_result {
    CFI_DONE,
    CFI_PAST_STACK, /* it needs memory that the copy lacks */
    CFI_UNKNOWN,    /* it needs a register whose value is lost */
    CFI_INVALID,
};

static inline bool cfi_read(const struct cfi_stack *stack, u64 address, u64 *value)
{
    u64 offset = address - stack->base;
    if (offset >= stack->size || stack->size - offset < sizeof *value)
        return false;
    memcpy(value, stack->data + offset, sizeof *value);
    return true;
}

static inline bool cfi_knows(const struct cfi_frame *frame, u64 number)
{
    return number < CFI_REGISTERS && frame->known >> number & 1;
}

static inline void cfi_set(struct cfi_frame *frame, unsigned number, u64 value)
{
    frame->registers[number] = value;
    frame->known |= 1U << number;
}

/* Whether the frame pointer was saved right below the return address. An inferred row shows no more
 * of a frame record than that. */
bool cfi_restores_frame_pointer(const struct cfi_arch *arch, const struct cfi_row *row);

/* `cfa` is NULL while the frame address itself is being computed. */
enum cfi_result cfi_evaluate(const struct cfi_op *expression, const struct cfi_frame *frame,
                             const struct cfi_stack *stack, const u64 *cfa, u64 *value);

/* Turns `frame` into its caller by a CFI_CALL or CFI_SIGNAL row. A failure leaves it as it was. */
enum cfi_result cfi_step(const struct cfi_arch *arch, const struct cfi_row *row,
                         const struct cfi_stack *stack, struct cfi_frame *frame);
