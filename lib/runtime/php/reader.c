/* Puts PHP's frames where execute_ex, or the JIT's code, runs them. */
#include "runtime/php/php.h"

enum {
    ROW_PROBES = 8,
    STACK_ALIGNMENT = 16,
    JIT_SPILL_MAX = 512,
};

static enum script_role role_of(const struct script_frame *frame)
{
    u8 type = (u8)frame->words[PHP_KIND];
    if (type != TYPE_USER && type != TYPE_EVAL)
        return SCRIPT_BUILT_IN;
    return frame->words[PHP_CALL_INFO] & CALL_IS_TOP ? SCRIPT_ENTRY : SCRIPT_EVALUATED;
}

/* The generators that delegate to the running one were copied after their placeholder, outermost
 * first and down to the running one itself. They become its callers within its run. */
static void order_delegators(struct script_frame *running, size_t count)
{
    struct script_frame *list = running + 2, *outermost = running;
    for (size_t i = 0; i < count / 2; i++) {
        struct script_frame kept = list[i];
        list[i] = list[count - 1 - i];
        list[count - 1 - i] = kept;
    }
    for (struct script_frame *frame = list; frame < list + count; frame++) {
        frame->words[0] &= ~(u64)SCRIPT_DETOURED;
        if (frame->words[0] == running->words[0] ||
            !(frame->words[PHP_CALL_INFO] & CALL_IS_GENERATOR)) {
            frame->words[PHP_KIND] = 0;
            continue;
        }
        outermost->words[PHP_CALL_INFO] &= ~(u64)CALL_IS_TOP;
        outermost = frame;
    }
}

static void order_generators(struct script_stack *stack)
{
    for (size_t i = 1; i < stack->frame_count; i++) {
        size_t end = i;
        while (end < stack->frame_count && stack->frames[end].words[0] & SCRIPT_DETOURED)
            end++;
        if (end > i && i > 1) {
            order_delegators(&stack->frames[i - 2], end - i);
        } else {
            while (i < end)
                stack->frames[i++].words[PHP_KIND] = 0;
        }
        i = MAX(i, end);
    }
}

/* The executor is the process's, so every thread's samples have a copy of its frames. */
static bool is_runner(struct reading *reading, const struct script_stack *stack)
{
    const struct php_layout *layout = reading->layout;
    struct php_state *state = reading->state;
    for (size_t i = 0; i < stack->native_count; i++)
        if (extent_holds(layout->code.loop, stack->natives[i].pc - reading->exports.base))
            state->runner = state->thread;
    return state->thread == (state->runner ? state->runner : state->process);
}

/* A fiber has a machine stack of its own, but its frames lead on to those of its resumer, past one
 * that has no name. */
static void place_resumers(struct script_stack *stack, size_t placed)
{
    if (!placed || placed == stack->frame_count)
        return;
    const u64 *next = stack->frames[placed].words;
    if ((u8)next[PHP_KIND] != TYPE_INTERNAL || next[PHP_NAME])
        return;
    stack->frames[stack->frame_count - 1].at = &stack->natives[stack->native_count - 1];
    stack->frames[stack->frame_count - 1].above = true;
}

static void resolve(struct reading *reading, struct script_stack *stack)
{
    const struct php_layout *layout = reading->layout;
    if (!is_runner(reading, stack))
        return;
    order_generators(stack);
    for (size_t i = 0; i < stack->frame_count; i++)
        stack->frames[i].function = php_function(reading, &stack->frames[i]);
    place_resumers(stack, script_place_in_loops(reading, &layout->code, stack, role_of));
}

static void begin(struct reading *reading, const struct walk_frame *leaf)
{
    struct php_state *state = reading->state;
    state->thread = (s32)leaf->sample->who.tid;
    state->process = (s32)leaf->sample->who.pid;
}

/* The row of the loop's body, which has the most on the stack. */
static const struct cfi_row *body_row(struct reading *reading, struct walk_frame *frame)
{
    struct extent loop = ((const struct php_layout *)reading->layout)->code.loop;
    u64 best = 0;
    s32 largest = 0;
    for (u64 i = 1; i < ROW_PROBES; i++) {
        u64 address = reading->exports.base + loop.start + loop.size * i / ROW_PROBES;
        const struct cfi_row *row = sites_find(frame->sites, address).row;
        if (row && row->kind == CFI_CALL && row->cfa_offset > largest) {
            largest = row->cfa_offset;
            best = address;
        }
    }
    return best ? sites_find(frame->sites, best).row : NULL;
}

/* The loop jumps to compiled code, which goes on in the loop's frame and may add to it. */
static enum hook_result leave_compiled(struct reading *reading, struct walk_frame *frame)
{
    const struct php_layout *layout = reading->layout;
    const struct cfi_arch *arch = frame->arch;
    const struct cfi_row *row = body_row(reading, frame);
    for (u64 added = 0; row && added <= JIT_SPILL_MAX; added += STACK_ALIGNMENT) {
        struct cfi_frame regs = frame->regs;
        regs.registers[arch->sp] += added;
        if (cfi_step(arch, row, &frame->stack, &regs) != CFI_DONE)
            break;
        if (script_returns_to_binary(reading, &layout->code, arch,
                                     walk_code_address(arch, regs.pc))) {
            frame->regs = regs;
            return HOOK_CALLER;
        }
    }
    return HOOK_PASS;
}

static enum hook_result step(struct reading *reading, struct walk_frame *frame)
{
    const struct script_code *code = &((const struct php_layout *)reading->layout)->code;
    if (frame->site.kind == SITE_JIT)
        return leave_compiled(reading, frame);
    /* A fiber's first function is jumped to, with a return address in assembly code. */
    bool is_fiber_base = !frame->site.row && !frame->interrupted && !frame->guessed &&
                         script_in_binary(reading, code, frame->regs.pc) && frame->callee.row &&
                         !script_returns_to_binary(reading, code, frame->arch, frame->regs.pc);
    if (!is_fiber_base || reading->memory.bad)
        return HOOK_PASS;
    frame->end = WALK_OUTERMOST;
    return HOOK_END;
}

const struct runtime_reader php_reader = {
    .learn = php_learn,
    .attach = php_attach,
    .begin = begin,
    .step = step,
    .interpreter = &(const struct script_interpreter){php_describe, resolve},
};
