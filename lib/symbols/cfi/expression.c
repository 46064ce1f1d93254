/* The stack machine for the DWARF expressions that call frame information may hold. */
#include <dwarf.h>

#include "symbols/cfi/row.h"

enum {
    DEPTH_MAX = 64,
    STEPS_MAX = 1000, /* branches can loop */
};

struct machine {
    const struct cfi_frame *frame;
    const struct cfi_stack *stack;
    const u64 *cfa;
    enum cfi_result result; /* the first failure sticks */
    size_t depth;
    u64 values[DEPTH_MAX];
};

static u64 stop(struct machine *machine, enum cfi_result why)
{
    if (machine->result == CFI_DONE)
        machine->result = why;
    return 0;
}

static void push(struct machine *machine, u64 value)
{
    if (machine->depth == DEPTH_MAX)
        stop(machine, CFI_INVALID);
    else
        machine->values[machine->depth++] = value;
}

static u64 pop(struct machine *machine)
{
    return machine->depth ? machine->values[--machine->depth] : stop(machine, CFI_INVALID);
}

static u64 peek(struct machine *machine, u64 below_top)
{
    if (below_top >= machine->depth)
        return stop(machine, CFI_INVALID);
    return machine->values[machine->depth - 1 - below_top];
}

static u64 read_register(struct machine *machine, u64 number)
{
    if (!cfi_knows(machine->frame, number))
        return stop(machine, CFI_UNKNOWN);
    return machine->frame->registers[number];
}

static u64 read_memory(struct machine *machine, u64 address, u64 size)
{
    u64 value;
    if (size < 1 || size > sizeof value)
        return stop(machine, CFI_INVALID);
    if (!cfi_read(machine->stack, address, &value))
        return stop(machine, CFI_PAST_STACK);
    return value & UINT64_MAX >> (64 - 8 * size);
}

static u64 combine(struct machine *machine, u32 atom, u64 a, u64 b)
{
    switch (atom) {
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_div:
        if (b == UINT64_MAX) /* the most negative number over -1 would trap */
            return -a;
        return b ? (u64)((s64)a / (s64)b) : stop(machine, CFI_INVALID);
    case DW_OP_mod:
        return b ? a % b : stop(machine, CFI_INVALID);
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (u64)((s64)a >> MIN(b, 63));
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_lt:
        return (s64)a < (s64)b;
    case DW_OP_le:
        return (s64)a <= (s64)b;
    case DW_OP_gt:
        return (s64)a > (s64)b;
    case DW_OP_ge:
        return (s64)a >= (s64)b;
    default:
        return stop(machine, CFI_INVALID);
    }
}

/* The result of any operation that leaves one new value on top. */
static u64 compute(struct machine *machine, const struct cfi_op *op)
{
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return op->atom - DW_OP_lit0;
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return op->first;
    if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
        return read_register(machine, op->atom - DW_OP_reg0);
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return read_register(machine, op->atom - DW_OP_breg0) + op->first;
    switch (op->atom) {
    case DW_OP_regx:
        return read_register(machine, op->first);
    case DW_OP_bregx:
        return read_register(machine, op->first) + op->second;
    case DW_OP_call_frame_cfa:
        return machine->cfa ? *machine->cfa : stop(machine, CFI_INVALID);
    case DW_OP_dup:
        return peek(machine, 0);
    case DW_OP_over:
        return peek(machine, 1);
    case DW_OP_pick:
        return peek(machine, op->first);
    }
    u64 top = pop(machine);
    switch (op->atom) {
    case DW_OP_deref:
        return read_memory(machine, top, sizeof top);
    case DW_OP_deref_size:
        return read_memory(machine, top, op->first);
    case DW_OP_plus_uconst:
        return top + op->first;
    case DW_OP_abs:
        return (s64)top < 0 ? -top : top;
    case DW_OP_neg:
        return -top;
    case DW_OP_not:
        return ~top;
    default:
        return combine(machine, op->atom, pop(machine), top);
    }
}

/* Sinks the top value below the next `count - 1`. */
static void rotate(struct machine *machine, size_t count)
{
    if (machine->depth < count) {
        stop(machine, CFI_INVALID);
        return;
    }
    u64 *lowest = &machine->values[machine->depth - count];
    u64 top = lowest[count - 1];
    memmove(lowest + 1, lowest, (count - 1) * sizeof top);
    *lowest = top;
}

static const struct cfi_op *branch(struct machine *machine, const struct cfi_op *expression,
                                   const struct cfi_op *from)
{
    enum {
        BRANCH_SIZE = 3
    };
    s64 target = (s64)from->offset + BRANCH_SIZE + (int16_t)from->first;
    const struct cfi_op *op = expression;
    s64 last = 0;
    for (; op->atom; op++) {
        if (op->atom == DW_OP_call_frame_cfa) /* libdw's addition, which has no place */
            continue;
        if (op->offset == target)
            return op;
        last = op->offset;
    }
    if (target < last)
        stop(machine, CFI_INVALID);
    return op;
}

enum cfi_result cfi_evaluate(const struct cfi_op *expression, const struct cfi_frame *frame,
                             const struct cfi_stack *stack, const u64 *cfa, u64 *value)
{
    struct machine machine = {.frame = frame, .stack = stack, .cfa = cfa};
    const struct cfi_op *next = expression;
    for (unsigned steps = 0; next->atom && machine.result == CFI_DONE; steps++) {
        const struct cfi_op *op = next++;
        if (steps == STEPS_MAX)
            stop(&machine, CFI_INVALID);
        else if (op->atom == DW_OP_skip || op->atom == DW_OP_bra)
            next =
                op->atom == DW_OP_skip || pop(&machine) ? branch(&machine, expression, op) : next;
        else if (op->atom == DW_OP_swap || op->atom == DW_OP_rot)
            rotate(&machine, op->atom == DW_OP_swap ? 2 : 3);
        else if (op->atom == DW_OP_drop)
            pop(&machine);
        else if (op->atom != DW_OP_nop)
            push(&machine, compute(&machine, op));
    }
    *value = pop(&machine);
    return machine.result;
}
