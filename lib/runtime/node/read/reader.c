/* Names each of V8's frames, and steps to its caller. All of them keep a frame pointer. */
#include "runtime/node/read/reader.h"

#include <elf.h>
#include <errno.h>

#include "runtime/node/read/v8.h"

enum {
    FRAME_SIZE_MAX = 16 << 20
};

struct stepper {
    struct reading *reading;
    struct walk_frame *frame;
    const struct builtin *builtin; /* NULL in compiled code */
    u64 fp;                        /* 0 along the kernel's chain */
    bool framed;                   /* `fp` is this frame's, and not its caller's */
    bool skipped;                  /* a function is missing, and no frame stands for it */
};

/* 0 for a slot that has yet to be pushed. */
static u64 slot(const struct stepper *stepper, enum v8_constant which)
{
    const struct walk_frame *frame = stepper->frame;
    u64 value = 0;
    if (stepper->framed && stepper->fp)
        cfi_read(&frame->stack, stepper->fp + (u64)v8_const(stepper->reading, which), &value);
    return value;
}

/* Other frames have a small number for their type, where a function's has its context. */
static bool is_script_frame(const struct stepper *stepper)
{
    return slot(stepper, FRAME_CONTEXT) % WORD == 1;
}

static struct slots slots_of(const struct stepper *stepper)
{
    return (struct slots){slot(stepper, FRAME_FUNCTION), slot(stepper, FRAME_BYTECODE)};
}

static bool emit(struct reading *reading, u64 function)
{
    if (function)
        reading_emit(reading, function);
    return function;
}

static bool emit_interpreted(struct stepper *stepper)
{
    struct slots slots = slots_of(stepper);
    return slots.bytecode &&
           emit(stepper->reading, v8_function_of_bytecode(stepper->reading, slots));
}

static void name_builtin(struct stepper *stepper, const struct builtin *builtin)
{
    struct reading *reading = stepper->reading;
    const struct walk_frame *frame = stepper->frame;
    bool interprets = is_script_frame(stepper);
    if (interprets && builtin->is_interpreter && emit_interpreted(stepper))
        return;
    /* Where the file has their symbols, those name them as they do any native code. */
    bool is_native = v8_layout(reading)->has_symbols && frame->site.kind == SITE_NATIVE;
    if (is_native || !emit(reading, v8_builtin_function(reading, builtin)))
        reading_emit(reading, frame->regs.pc);
    /* A handler may work in the frame of the function that it interprets. */
    if (builtin->is_handler)
        stepper->skipped = interprets && !emit_interpreted(stepper);
    else if (builtin->is_interpreter && frame->interrupted)
        stepper->skipped = interprets && slot(stepper, FRAME_BYTECODE);
    else if (builtin->is_interpreter) /* unless it has a frame of its own, to call V8 from */
        stepper->skipped = interprets || !slot(stepper, FRAME_CONTEXT);
}

static bool is_as_sampled(struct stepper *stepper, const struct v8_code *code, bool is_confirmed)
{
    struct reading *reading = stepper->reading;
    const struct walk_frame *frame = stepper->frame;
    if (v8_spans_sample(reading, &code->seen))
        return true;
    if (frame->interrupted || v8_follows_call(reading, frame->regs.pc))
        return (is_confirmed && v8_closure_confirms(reading, &code->seen, code->owner)) ||
               v8_is_calm(reading);
    v8_note_loss(reading, NULL);
    return false;
}

static void name_baseline(struct stepper *stepper, const struct v8_code *code)
{
    struct slots slots = slots_of(stepper);
    if (!is_as_sampled(stepper, code, slots.bytecode == code->owner))
        return;
    /* The bytecode may have moved since the sample, or the code be another function's by now. */
    if (slots.bytecode && slots.bytecode != code->owner &&
        !v8_spans_sample(stepper->reading, &code->seen))
        return;
    slots.bytecode = slots.bytecode ?: code->owner;
    emit(stepper->reading, v8_function_of_bytecode(stepper->reading, slots));
}

static void name_optimised(struct stepper *stepper, struct v8_code *code)
{
    struct reading *reading = stepper->reading;
    const struct walk_frame *frame = stepper->frame;
    if (!code->function) {
        struct v8_code now;
        u64 function = v8_function(reading, code->owner);
        memory_drop_copies(&reading->memory);
        if (v8_read_code(reading, code->start, &now) && now.seen.stamp == code->seen.stamp &&
            now.owner == code->owner)
            code->function = function;
    }
    bool is_confirmed = !v8_spans_sample(reading, &code->seen) &&
                        v8_shared_of(reading, slot(stepper, FRAME_FUNCTION)) == code->owner;
    if (!code->function || !is_as_sampled(stepper, code, is_confirmed))
        return;
    stepper->skipped = !v8_emit_inlined(reading, code, frame->regs.pc, frame->interrupted);
    reading_emit(reading, code->function);
}

/* Code that stays unnamed keeps its address, which a log of V8's own may yet name. */
static void name_compiled(struct stepper *stepper, struct v8_code *code)
{
    struct reading *reading = stepper->reading;
    if (!code) {
        if (is_script_frame(stepper))
            v8_note_loss(reading, NULL);
    } else if (code->tier == TIER_OPTIMISED) {
        name_optimised(stepper, code);
    } else if (code->tier == TIER_BASELINE) {
        name_baseline(stepper, code);
    } else if (is_script_frame(stepper) &&
               v8_is(reading, slot(stepper, FRAME_BYTECODE), TYPE_BYTECODE)) {
        emit_interpreted(stepper);
    } else {
        emit(reading, v8_regexp_function(reading, code, &stepper->frame->stack, stepper->fp));
    }
}

static enum hook_result leave_frame(struct stepper *stepper)
{
    struct walk_frame *frame = stepper->frame;
    const struct cfi_arch *arch = frame->arch;
    u64 outer, pc, fp = stepper->fp, sp = frame->regs.registers[arch->sp];
    if (fp % WORD || (cfi_knows(&frame->regs, arch->sp) && fp - sp > FRAME_SIZE_MAX)) {
        frame->end = WALK_RUNTIME;
        return HOOK_END;
    }
    if (!cfi_read(&frame->stack, fp, &outer) || !cfi_read(&frame->stack, fp + WORD, &pc))
        return HOOK_CHAIN;
    frame->regs = (struct cfi_frame){.pc = walk_code_address(arch, pc)};
    cfi_set(&frame->regs, arch->fp, outer);
    /* On arm64, code that is called from C++ saves registers above its frame record. */
    const struct interval *range = ivmap_find(&frame->process->mappings, frame->regs.pc);
    if (arch->machine == EM_X86_64 || !range ||
        ((struct image *)range->value)->kind != IMAGE_FILE ||
        v8_builtin_at(stepper->reading, frame->process, frame->regs.pc))
        cfi_set(&frame->regs, arch->sp, fp + 2 * WORD);
    return HOOK_CALLER;
}

static bool is_v8_frame(struct stepper *stepper)
{
    const struct walk_frame *frame = stepper->frame;
    stepper->builtin =
        v8_builtin_at(stepper->reading, frame->process, frame->regs.pc - !frame->interrupted);
    return stepper->builtin || frame->site.kind == SITE_JIT;
}

/* If it has no frame record, `caller` is filled in. */
static void name_frame(struct stepper *stepper, struct cfi_frame *caller)
{
    struct reading *reading = stepper->reading;
    struct walk_frame *frame = stepper->frame;
    const struct builtin *builtin = stepper->builtin;
    u64 pc = frame->regs.pc - !frame->interrupted;
    bool is_wasm = slot(stepper, FRAME_CONTEXT) == 2 * (u64)v8_const(reading, FRAME_TYPE_WASM);
    struct v8_code *code = builtin || is_wasm ? NULL : v8_code_at(reading, pc);
    enum leaf_state leaf =
        frame->interrupted ? v8_examine_leaf(reading, frame, code, caller) : LEAF_FRAMED;
    stepper->framed = leaf != LEAF_FRAMELESS;
    if (builtin)
        name_builtin(stepper, builtin);
    else
        name_compiled(stepper, code);
    /* A handler needs no return address: its caller is the frame's function. */
    if (stepper->skipped || (leaf == LEAF_LOST && !(stepper->fp && builtin && builtin->is_handler)))
        walk_may_skip(frame);
}

/* Past the snapshot the stack is read later, and scripts' frames are so alike that those of another
 * moment fit in. So a frame there counts only if the kernel's chain has its return address. Returns
 * false if even the way to this frame is in doubt. */
static bool trim_stack(struct walk_frame *frame, u64 fp)
{
    struct cfi_stack *stack = &frame->stack;
    size_t snapshot = frame->sample->stack.size, whole = stack->size;
    u64 outer, end = fp + 2 * WORD - stack->base;
    u64 start = frame->regs.registers[frame->arch->sp] - stack->base;
    if (whole <= snapshot || end <= snapshot)
        return true;
    stack->size = MIN(end, whole);
    if (cfi_read(stack, fp, &outer) && walk_chain_reaches(frame, outer))
        return true;
    stack->size = MIN(MAX(start, snapshot), whole);
    return start <= snapshot || walk_chain_reaches(frame, fp);
}

static enum hook_result step(struct reading *reading, struct walk_frame *frame)
{
    struct stepper stepper = {reading, frame, NULL, frame->regs.registers[frame->arch->fp],
                              true,    false};
    struct cfi_frame caller = {0};
    if (!cfi_knows(&frame->regs, frame->arch->fp) || !is_v8_frame(&stepper))
        return HOOK_PASS;
    if (!trim_stack(frame, stepper.fp))
        return HOOK_END;
    name_frame(&stepper, &caller);
    if (stepper.framed)
        return leave_frame(&stepper);
    cfi_set(&caller, frame->arch->fp, stepper.fp);
    frame->regs = caller;
    return HOOK_CALLER;
}

/* Without its slots, compiled code can still be named by its address. */
static enum hook_result follow(struct reading *reading, struct walk_frame *frame)
{
    struct stepper stepper = {reading, frame, NULL, 0, true, false};
    struct cfi_frame caller = {0};
    if (!is_v8_frame(&stepper))
        return HOOK_PASS;
    name_frame(&stepper, &caller);
    return HOOK_CALLER;
}

static int attach(struct reading *reading, void **state, struct error *err)
{
    const struct v8_layout *layout = v8_layout(reading);
    u8 head[sizeof layout->builtin_head];
    *state = xcalloc(1, sizeof(struct v8));
    memory_copy(&reading->memory, reading->exports.base + layout->builtin_code, head, sizeof head);
    if (memcmp(head, layout->builtin_head, sizeof head) != 0)
        return fail(err, ENOTSUP, "its V8's builtins are not where its binary has them");
    return 0;
}

static void begin(struct reading *reading, const struct walk_frame *leaf)
{
    (void)leaf;
    v8_count_walk(reading);
}

const struct runtime_reader v8_reader = {.learn = v8_learn,
                                         .attach = attach,
                                         .begin = begin,
                                         .step = step,
                                         .follow = follow,
                                         .deep_stacks = true};
