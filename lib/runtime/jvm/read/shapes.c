/* Works out how much of its frame a piece of code has at a given pc. A blob gives only the size of
 * the whole frame, so prologues, epilogues and stubs are read from their instructions. */
#include <elf.h>
#include <stdlib.h>

#include "runtime/jvm/read/jvm.h"
#include "symbols/cfi/infer.h"
#include "symbols/cfi/instruction.h"

enum {
    STEPS_USUAL = 48,
    STEPS_MAX = 400,
    RECORD_SIZE = 16, /* the caller's frame pointer and the return address end every frame */
    SIZE_MAX_BYTES = 1 << 20,
};

static const struct shape by_frame_pointer = {true, true, RECORD_SIZE, -RECORD_SIZE, -8};

struct instruction code_decode(const struct code *code, u64 *pc)
{
    struct cursor in = cursor_of(code->bytes.data, code->bytes.size);
    const u8 *start = in.at;
    cursor_take(&in, *pc - code->start);
    struct instruction instruction =
        code->arch->machine == EM_X86_64 ? cfi_decode_x86_64(&in) : cfi_decode_arm64(&in);
    *pc = code->start + (u64)(in.at - start);
    return in.bad ? (struct instruction){.flow = FLOW_END} : instruction;
}

struct shape shape_of_whole(const struct blob *blob)
{
    return (struct shape){blob->frame_size >= RECORD_SIZE, false, (s32)blob->frame_size,
                          -RECORD_SIZE, -8};
}

/* `size` is what the code itself has taken of the stack. On x86-64, the call took 8 more. */
static struct shape partial(const struct cfi_arch *arch, s64 size, bool saved)
{
    bool x86 = arch->machine == EM_X86_64;
    if (size < 0 || size > SIZE_MAX_BYTES)
        return (struct shape){0};
    return (struct shape){true, false, (s32)size + (x86 ? 8 : 0), saved ? -RECORD_SIZE : 0,
                          x86 || saved ? -8 : 0};
}

struct shape shape_of_none(const struct cfi_arch *arch)
{
    return partial(arch, 0, false);
}

static s64 own_size(const struct blob *blob, const struct code *code)
{
    return (s64)blob->frame_size - (code->arch->machine == EM_X86_64 ? 8 : 0);
}

/* Goes by what is left to do, since a method that is out of use has its entry overwritten. */
static struct shape in_prologue(const struct blob *blob, const struct code *code, u64 pc, u64 end)
{
    s64 size = own_size(blob, code);
    bool saved = true;
    for (int steps = 0; pc < end; steps++) {
        struct instruction instruction = code_decode(code, &pc);
        if (steps == STEPS_MAX || instruction.change == SP_LOST)
            return (struct shape){0};
        if (instruction.change == SP_ADD)
            size += instruction.amount;
        saved &= !(instruction.stores && instruction.moves[KEPT_FP]);
    }
    return partial(code->arch, size, saved);
}

/* Follows the code straight on. That finds an epilogue, and the registers that a collector's
 * barrier has pushed below the frame. */
static struct shape in_body(const struct blob *blob, const struct code *code, u64 pc)
{
    struct shape whole = blob->kind == BLOB_NATIVE ? by_frame_pointer : shape_of_whole(blob);
    s64 released = 0;
    bool restores = false;
    for (int steps = 0; steps < (released ? STEPS_MAX : STEPS_USUAL); steps++) {
        struct instruction instruction = code_decode(code, &pc);
        if (instruction.change == SP_LOST || instruction.change == SP_FROM_FP)
            return whole;
        if (instruction.change == SP_ADD)
            released += instruction.amount;
        /* The frame pointer is also an ordinary register, which is spilled like any other. */
        if (instruction.moves[KEPT_FP] && !instruction.stores)
            restores = true;
        if (instruction.flow == FLOW_RETURN)
            return partial(code->arch, released, restores);
        if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_END)
            break;
        if (instruction.flow == FLOW_CALL && whole.from_fp)
            return whole;
    }
    if (whole.from_fp || released <= 0 || released > SIZE_MAX_BYTES)
        return whole;
    if (restores && released <= own_size(blob, code)) /* it leaves by a jump, to throw */
        return released == own_size(blob, code) || released == 8
                   ? partial(code->arch, released, true)
                   : whole;
    whole.size += (s32)released;
    return whole;
}

static struct shape shape_of_row(const struct cfi_arch *arch, const struct cfi_row *row)
{
    struct shape shape = {row->kind == CFI_CALL, row->cfa_register == arch->fp, row->cfa_offset, 0,
                          0};
    for (u32 i = 0; i < row->rule_count; i++)
        *(row->rules[i].target == arch->fp ? &shape.fp_at : &shape.return_at) =
            row->rules[i].offset;
    return shape;
}

/* For what compilers never write: a stub that saves every register, the frame pointer too, or
 * that pops its return address and jumps to a handler. */
static struct shape by_way_out(const struct code *code, u64 pc)
{
    struct shape shape = {0};
    bool popped = false;
    for (int steps = 0; steps < STEPS_MAX && pc - code->start < code->bytes.size; steps++) {
        struct instruction instruction = code_decode(code, &pc);
        if (instruction.flow == FLOW_RETURN || instruction.flow == FLOW_END) {
            shape.size += instruction.flow == FLOW_RETURN ? 8 : 0;
            shape.known = instruction.flow == FLOW_RETURN ? shape.from_fp : popped;
            shape.fp_at = shape.from_fp ? -shape.size : 0;
            shape.return_at = -8;
            return shape;
        }
        if (instruction.flow == FLOW_JUMP)
            pc += (u64)instruction.target;
        if (instruction.change == SP_FROM_FP && instruction.moves[KEPT_FP])
            shape = (struct shape){.from_fp = true};
        else if (instruction.change != SP_ADD || llabs(instruction.amount) > SIZE_MAX_BYTES)
            break;
        shape.size += (s32)instruction.amount;
        if (instruction.amount)
            popped = instruction.amount == 8 && instruction.place[KEPT_FP];
    }
    return (struct shape){0};
}

static struct shape in_stub(const struct blob *blob, const struct code *code, u64 pc,
                            bool interrupted)
{
    struct ivmap map = {0};
    struct intern pool = {0};
    ivmap_put(&map,
              (struct interval){code->start, code->start + code->bytes.size, 0, code->bytes.data});
    struct shape shape =
        shape_of_row(code->arch, cfi_infer(code->arch, &map, pc, !interrupted, &pool));
    ivmap_free(&map);
    intern_free(&pool);
    if (!shape.known && code->arch->machine == EM_X86_64)
        shape = by_way_out(code, pc);
    /* At a call, the JVM itself goes by the size. But that call may have aligned the stack. */
    if (!interrupted && blob->frame_size && !(shape.known && shape.from_fp))
        return shape_of_whole(blob);
    return shape;
}

struct shape shape_from_code(struct reading *reading, const struct blob *blob,
                             const struct code *code, u64 pc, bool interrupted)
{
    if (blob->kind == BLOB_STUB)
        return in_stub(blob, code, pc, interrupted);
    if (blob->kind == BLOB_ADAPTER)
        return (struct shape){0};
    if (blob->kind == BLOB_DISPATCH || blob->frame_size < RECORD_SIZE)
        return interrupted ? shape_of_none(code->arch) : (struct shape){0};

    u64 start = jvm_get_place(reading, blob->start, BLOB_CODE, blob->start);
    s64 complete = (s64)jvm_get(reading, blob->start, BLOB_FRAME_COMPLETE);
    if (interrupted && pc <= jvm_get_place(reading, blob->start, NMETHOD_VERIFIED_ENTRY, start))
        return shape_of_none(code->arch);
    if (complete > 0 && pc < start + (u64)complete)
        return in_prologue(blob, code, pc, start + (u64)complete);
    return in_body(blob, code, pc);
}
