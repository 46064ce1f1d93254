/* Steps from a frame in HotSpot's code cache to its caller. */
#include <elf.h>

#include "runtime/jvm/read/jvm.h"

/* In words from an interpreted frame's frame pointer. */
enum {
    SLOT_SENDER_SP = -1,
    SLOT_LAST_SP = -2, /* set only while it calls Java */
    SLOT_METHOD = -3,
    SLOT_POOL_CACHE = -6,
    SLOT_POOL_CACHE_ARM64 = -7,
    SLOT_POOL_CACHE_JDK_8 = -5,
};

/* DWARF numbers. */
enum {
    RAX = 0,
    RBX = 3,
    RDI = 5,
    R11 = 11,
    R13 = 13,
    X13 = 13,
    X19 = 19,
    LINK = 30,
    TOP = CFI_REGISTERS, /* no register: the top of the stack */
};

enum {
    FRAME_SIZE_MAX = 1 << 20,
    ARGUMENTS_SIZE_MAX = 8192,
    FRAMELESS_MAX = 8,
    SENDER_IN_X19_JDK = 20,
};

/* A frame's own registers. `fp` is 0 if it is unknown. */
struct at {
    u64 pc;
    u64 sp;
    u64 fp;
};

struct stepper {
    struct reading *reading;
    struct jvm *jvm;
    struct walk_frame *frame;
    bool cut; /* a word was needed from beyond the snapshot */
};

static bool is_x86(const struct stepper *stepper)
{
    return stepper->frame->arch->machine == EM_X86_64;
}

static u64 register_of(const struct stepper *stepper, unsigned number)
{
    const struct cfi_frame *regs = &stepper->frame->regs;
    return cfi_knows(regs, number) ? regs->registers[number] : 0;
}

static u64 word(struct stepper *stepper, u64 address)
{
    const struct cfi_stack *stack = &stepper->frame->stack;
    u64 value = 0;
    if (!cfi_read(stack, address, &value) && address - stack->base < stack->size + FRAME_SIZE_MAX)
        stepper->cut = true;
    return value;
}

static u64 slot(struct stepper *stepper, u64 fp, int index)
{
    return word(stepper, fp + (u64)index * sizeof(u64));
}

static struct at caller_at(const struct stepper *stepper, u64 pc, u64 sp, u64 fp)
{
    return (struct at){walk_code_address(stepper->frame->arch, pc), sp, fp};
}

static bool is_above(u64 address, u64 sp, u64 reach)
{
    return address % sizeof(u64) == 0 && address - sp <= reach;
}

static u64 pool_cache_at(const struct stepper *stepper, u64 fp)
{
    int index = jvm_version(stepper->reading) == 8 ? SLOT_POOL_CACHE_JDK_8
                : is_x86(stepper)                  ? SLOT_POOL_CACHE
                                                   : SLOT_POOL_CACHE_ARM64;
    return fp + (u64)index * sizeof(u64);
}

/* NULL unless an interpreted frame is there, and we are sure of its method. */
static const struct method *interpreted_method(struct stepper *stepper, struct at at)
{
    if (!is_above(at.fp, at.sp, FRAME_SIZE_MAX))
        return NULL;
    const struct method *method = jvm_method(stepper->reading, slot(stepper, at.fp, SLOT_METHOD));
    return method && method->pool_cache == word(stepper, pool_cache_at(stepper, at.fp)) ? method
                                                                                        : NULL;
}

static struct at caller_by_shape(struct stepper *stepper, struct at at, const struct shape *shape)
{
    u64 sp = (shape->from_fp ? at.fp : at.sp) + (u64)shape->size;
    if (!shape->known || !is_above(sp, at.sp, FRAME_SIZE_MAX))
        return (struct at){0};
    u64 pc =
        shape->return_at ? word(stepper, sp + (u64)shape->return_at) : register_of(stepper, LINK);
    return caller_at(stepper, pc, sp, shape->fp_at ? word(stepper, sp + (u64)shape->fp_at) : at.fp);
}

static const struct place *return_place(struct stepper *stepper, u64 pc)
{
    const struct place *place = jvm_place(stepper->reading, stepper->frame->arch, pc, false);
    return place && place->follows_call ? place : NULL;
}

static bool is_return_address(struct stepper *stepper, u64 pc)
{
    return jvm_interprets(stepper->jvm, pc) || pc == stepper->jvm->call_stub_return ||
           return_place(stepper, pc);
}

/* For a caller that was found by trying: whether its own frame makes sense too. */
static bool is_caller(struct stepper *stepper, struct at at)
{
    if (jvm_interprets(stepper->jvm, at.pc))
        return interpreted_method(stepper, at) && slot(stepper, at.fp, SLOT_LAST_SP);
    if (at.pc == stepper->jvm->call_stub_return)
        return is_above(at.fp, at.sp, ARGUMENTS_SIZE_MAX);
    const struct place *place = return_place(stepper, at.pc);
    return place && place->kind <= BLOB_NATIVE && at.sp % 16 == 0 &&
           is_return_address(stepper, caller_by_shape(stepper, at, &place->shape).pc);
}

/* On the way into or out of the interpreter there is no frame. The return address moves between
 * the top of the stack and a register, and another register has the caller's stack pointer. */
static struct at caller_in_passing(struct stepper *stepper, struct at at)
{
    static const struct way {
        u8 pc, sp;
    } x86_ways[] = {
        {TOP, R13}, {TOP, RBX}, {TOP, R11}, {TOP, TOP}, {RAX, R13}, {R13, RBX}, {RDI, R11},
    };
    const struct way arm64_ways[] = {
        {LINK, jvm_version(stepper->reading) < SENDER_IN_X19_JDK ? X13 : X19},
        {LINK, TOP},
    };
    bool x86 = is_x86(stepper);
    for (size_t i = 0; i < (x86 ? COUNT_OF(x86_ways) : COUNT_OF(arm64_ways)); i++) {
        struct way way = x86 ? x86_ways[i] : arm64_ways[i];
        struct at caller = caller_at(
            stepper, way.pc == TOP ? word(stepper, at.sp) : register_of(stepper, way.pc),
            way.sp == TOP ? at.sp + (x86 ? sizeof(u64) : 0) : register_of(stepper, way.sp), at.fp);
        if (is_above(caller.sp, at.sp, ARGUMENTS_SIZE_MAX) && is_caller(stepper, caller))
            return caller;
    }
    return (struct at){0};
}

/* By the saved frame pointer and the return address that `fp` points at. */
static struct at caller_by_record(struct stepper *stepper, u64 fp, u64 sp)
{
    return caller_at(stepper, slot(stepper, fp, 1), sp, slot(stepper, fp, 0));
}

/* An adapter that asks the JVM to patch its caller keeps the stack pointer in a register, or
 * on arm64 has a frame. */
static struct at caller_being_patched(struct stepper *stepper, struct at at)
{
    u64 sp = is_x86(stepper) ? register_of(stepper, R13) : at.fp;
    if (!is_above(sp, at.sp, ARGUMENTS_SIZE_MAX))
        return (struct at){0};
    struct at caller = is_x86(stepper) ? (struct at){word(stepper, sp), sp + sizeof(u64), at.fp}
                                       : caller_by_record(stepper, sp, sp + 16);
    return is_caller(stepper, caller) ? caller : (struct at){0};
}

/* Where the interpreted frame's operands ended when it called Java; 0 unless it is in that call. */
static u64 last_sp_of(struct stepper *stepper, u64 fp)
{
    u64 last_sp = slot(stepper, fp, SLOT_LAST_SP);
    return (s64)last_sp < 0 ? fp + last_sp * sizeof(u64) : last_sp; /* in words, from JDK 22 */
}

/* Whether the interpreted frame is the innermost. Compiled code may leave the frame pointer alone,
 * so it can be that of a frame further out, which is then in a call. On arm64 the operands have a
 * stack pointer of their own. */
static bool is_innermost(struct stepper *stepper, struct at at, u64 slack)
{
    return last_sp_of(stepper, at.fp) <= (is_x86(stepper) ? at.sp + slack : 0);
}

/* On arm64 an interpreted caller keeps spare room below its operands, and the callee's frame is
 * built in that room. So the stack pointer that was saved for the caller can lie below it. */
static u64 sender_sp_of(struct stepper *stepper, u64 fp)
{
    u64 saved = slot(stepper, fp, SLOT_SENDER_SP);
    return !is_x86(stepper) && is_above(fp, saved, FRAME_SIZE_MAX) ? fp + 16 : saved;
}

/* Its method may be unloaded by now, and the frame must then speak for itself. */
static bool looks_interpreted(struct stepper *stepper, struct at at, bool called_java)
{
    u64 method = slot(stepper, at.fp, SLOT_METHOD), last_sp = last_sp_of(stepper, at.fp);
    return is_above(at.fp, at.sp, ARGUMENTS_SIZE_MAX) && method && method % sizeof(u64) == 0 &&
           word(stepper, pool_cache_at(stepper, at.fp)) &&
           (called_java ? last_sp && last_sp < at.fp && at.sp < last_sp + 32 : !last_sp) &&
           is_above(sender_sp_of(stepper, at.fp), at.fp, ARGUMENTS_SIZE_MAX);
}

static struct at leave_interpreted(struct stepper *stepper, struct at at, bool interrupted)
{
    struct reading *reading = stepper->reading;
    const struct method *method;
    u64 sender_sp;
    if (interrupted && is_x86(stepper) &&
        is_above(at.fp, at.sp, at.fp - pool_cache_at(stepper, at.fp) - 8)) {
        /* The frame is being pushed. */
        method = jvm_method(reading, register_of(stepper, RBX));
        sender_sp =
            at.sp == at.fp ? register_of(stepper, R13) : slot(stepper, at.fp, SLOT_SENDER_SP);
        if (!method)
            return (struct at){0};
    } else {
        method = interpreted_method(stepper, at);
        bool called_java = !interrupted && at.pc == stepper->jvm->java_callee_pc;
        bool is_frame = method || looks_interpreted(stepper, at, called_java);
        if (interrupted && !(is_frame && is_innermost(stepper, at, 16)))
            return caller_in_passing(stepper, at);
        if (!is_frame || (!called_java && !is_innermost(stepper, at, 32)))
            return (struct at){0};
        sender_sp = sender_sp_of(stepper, at.fp);
    }
    reading_emit(reading, method ? method->function : at.pc);
    struct at caller = caller_by_record(stepper, at.fp, sender_sp);
    /* A method handle's linker takes arguments off the stack, so the two frames may overlap. */
    return is_above(caller.sp, at.fp, FRAME_SIZE_MAX) ? caller : (struct at){0};
}

static struct at leave_blob(struct stepper *stepper, struct at at, bool interrupted, bool *is_stub)
{
    struct reading *reading = stepper->reading;
    const struct place *place = jvm_place(reading, stepper->frame->arch, at.pc, interrupted);
    if (place && place->deoptimized)
        place = return_place(stepper, word(stepper, at.sp + (u64)place->original_pc_at));
    if (!place || !place->is_named)
        return (struct at){0};
    for (size_t i = place->function_count; i--;)
        reading_emit(reading, place->functions[i]);
    *is_stub = place->kind == BLOB_STUB;
    if (place->kind == BLOB_ADAPTER) {
        struct at caller = interrupted ? caller_in_passing(stepper, at) : (struct at){0};
        return caller.pc ? caller : caller_being_patched(stepper, at);
    }
    return caller_by_shape(stepper, at, &place->shape);
}

/* The stub through which the JVM calls Java has an ordinary frame, and saves every register. */
static struct at leave_call_stub(struct stepper *stepper, struct at at)
{
    const struct place *place = jvm_place(stepper->reading, stepper->frame->arch, at.pc, false);
    if (place && place->function_count)
        reading_emit(stepper->reading, place->functions[0]);
    if (!is_above(at.fp, at.sp, FRAME_SIZE_MAX))
        return (struct at){0};
    return caller_by_record(stepper, at.fp, at.fp + 16);
}

enum hook_result jvm_step(struct reading *reading, struct walk_frame *frame)
{
    struct stepper stepper = {reading, jvm_of(reading), frame, false};
    const struct cfi_arch *arch = frame->arch;
    struct at at = {frame->regs.pc, register_of(&stepper, arch->sp),
                    register_of(&stepper, arch->fp)};
    if (!jvm_heap_of(stepper.jvm, at.pc))
        return HOOK_PASS;

    /* A frame that has yet to begin, or has just ended, counts as its caller. */
    bool is_stub = false, may_be_native = false;
    int passed = 0;
    for (bool interrupted = frame->interrupted; at.pc && !reading->function_count;) {
        stepper.cut = false;
        may_be_native = at.pc == stepper.jvm->call_stub_return;
        if (may_be_native) {
            at = leave_call_stub(&stepper, at);
            break;
        }
        if (jvm_interprets(stepper.jvm, at.pc))
            at = leave_interpreted(&stepper, at, interrupted);
        else
            at = leave_blob(&stepper, at, interrupted, &is_stub);
        stepper.jvm->java_callee_pc = is_stub ? 0 : at.pc;
        interrupted = false;
        if (++passed == FRAMELESS_MAX)
            at.pc = 0;
    }
    /* The JVM's own code calls stubs too, and the walk checks that it is code. */
    may_be_native = (may_be_native || is_stub) && !jvm_heap_of(stepper.jvm, at.pc);
    if (!at.pc || !(may_be_native || is_return_address(&stepper, at.pc))) {
        frame->end = stepper.cut ? WALK_CUT : WALK_RUNTIME;
        return HOOK_END;
    }
    frame->regs.pc = at.pc;
    frame->regs.known = 0;
    cfi_set(&frame->regs, arch->sp, at.sp);
    cfi_set(&frame->regs, arch->fp, at.fp);
    return HOOK_CALLER;
}

/* Without a snapshot the JVM was woken, and its own map names the chain. */
enum hook_result jvm_follow(struct reading *reading, struct walk_frame *frame)
{
    const struct place *place =
        frame->stack.size ? jvm_place(reading, frame->arch, frame->regs.pc, false) : NULL;
    if (place && place->kind <= BLOB_NATIVE && place->is_named && !place->deoptimized)
        for (size_t i = place->function_count; i--;)
            reading_emit(reading, place->functions[i]);
    return HOOK_PASS;
}
