#include "symbols/cfi/row.h"

#include <elf.h>

const struct cfi_arch cfi_x86_64 = {
    .machine = EM_X86_64,
    .register_count = 17,
    .sp = 7,
    .fp = 6,
    .return_address = 16,
    .callee_saved = 1U << 3 | 1U << 6 | 0xfU << 12, /* rbx, rbp, r12 to r15 */
};

const struct cfi_arch cfi_arm64 = {
    .machine = EM_AARCH64,
    .register_count = 32,
    .sp = 31,
    .fp = 29,
    .return_address = 30,
    .callee_saved = 0x7ffU << 19, /* x19 to x29 */
};

bool cfi_restores_frame_pointer(const struct cfi_arch *arch, const struct cfi_row *row)
{
    for (u32 i = 0; i < row->rule_count && !row->frame_record; i++)
        if (row->rules[i].target == arch->fp && row->rules[i].kind == CFI_AT_OFFSET)
            return arch->machine == EM_X86_64 && row->rules[i].offset == -16;
    return row->frame_record;
}

static enum cfi_result frame_address(const struct cfi_arch *arch, const struct cfi_row *row,
                                     const struct cfi_stack *stack, const struct cfi_frame *frame,
                                     u64 *cfa)
{
    if (row->cfa_expression)
        return cfi_evaluate(row->cfa_expression, frame, stack, NULL, cfa);
    if (cfi_knows(frame, row->cfa_register)) {
        *cfa = frame->registers[row->cfa_register] + (u64)(s64)row->cfa_offset;
        return CFI_DONE;
    }
    /* On arm64 a step by frame pointer loses the stack pointer. The frame record gives it back. */
    if (row->frame_record && cfi_knows(frame, arch->fp)) {
        *cfa = frame->registers[arch->fp] - (u64)(s64)row->record_offset;
        return CFI_DONE;
    }
    return CFI_UNKNOWN;
}

static enum cfi_result rule_value(const struct cfi_arch *arch, const struct cfi_rule *rule,
                                  const struct cfi_stack *stack, const struct cfi_frame *frame,
                                  u64 cfa, u64 *value)
{
    u64 address = cfa + (u64)(s64)rule->offset;
    if (rule->kind != CFI_AT_OFFSET) {
        enum cfi_result result = cfi_evaluate(rule->expression, frame, stack, &cfa, &address);
        *value = address;
        if (result != CFI_DONE || rule->kind == CFI_IS_EXPRESSION)
            return result;
    }
    if (cfi_read(stack, address, value))
        return CFI_DONE;
    /* Compilers keep a rule after an epilogue has popped its slot: the register has the value. */
    bool popped = stack->base - address - 1 < 256 && rule->target != arch->return_address;
    if (!popped || !cfi_knows(frame, rule->target))
        return CFI_PAST_STACK;
    *value = frame->registers[rule->target];
    return CFI_DONE;
}

enum cfi_result cfi_step(const struct cfi_arch *arch, const struct cfi_row *row,
                         const struct cfi_stack *stack, struct cfi_frame *frame)
{
    u64 cfa;
    enum cfi_result result = frame_address(arch, row, stack, frame, &cfa);
    if (result != CFI_DONE)
        return result;

    u64 values[CFI_REGISTERS];
    u32 found = 0;
    u32 lost = 0;
    for (u32 i = 0; i < row->rule_count; i++) {
        const struct cfi_rule *rule = &row->rules[i];
        result = rule_value(arch, rule, stack, frame, cfa, &values[rule->target]);
        if (result == CFI_DONE)
            found |= 1U << rule->target;
        else if (result == CFI_INVALID || rule->target == arch->return_address)
            return result;
        else
            lost |= 1U << rule->target;
    }
    if (!((found | frame->known) >> arch->return_address & 1))
        return CFI_UNKNOWN;

    frame->known &= arch->callee_saved & ~lost;
    cfi_set(frame, arch->sp, cfa);
    for (; found; found &= found - 1) {
        unsigned number = (unsigned)__builtin_ctz(found);
        cfi_set(frame, number, values[number]);
    }
    frame->pc = frame->registers[arch->return_address];
    /* The call overwrote the caller's link register. */
    if (arch->machine == EM_AARCH64)
        frame->known &= ~(1U << arch->return_address);
    return CFI_DONE;
}
