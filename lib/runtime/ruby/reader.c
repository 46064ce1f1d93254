/* Puts Ruby's frames where vm_exec_core, or a JIT's code, runs them. */
#include <elf.h>

#include "runtime/ruby/ruby.h"

enum {
    STACK_ALIGNMENT = 16,
    JIT_FRAME_MAX = 256,
    SAVED_SIZE_MAX = 256, /* of the registers that a function saves */
    VM_STACK_LEAST = 256 << 10,
    YJIT_X86_SAVED = 1 << 3 | 1 << 12 | 1 << 13, /* rbx, r12 and r13, by their DWARF numbers */
};

static enum script_role role_of(const struct script_frame *frame)
{
    u64 flags = frame->words[RUBY_FLAGS];
    return !ruby_is_script(flags)   ? SCRIPT_BUILT_IN
           : flags & FRAME_FINISHES ? SCRIPT_ENTRY
                                    : SCRIPT_EVALUATED;
}

/* A thread that waits for the GVL is linked into its queue. */
static void mark_lock_wait(struct reading *reading, struct script_stack *stack)
{
    const struct ruby_layout *layout = reading->layout;
    u64 next = stack->thread[RUBY_QUEUE];
    if (!stack->first_argument || !next ||
        next == stack->thread[RUBY_THREAD] + layout->thread_queue)
        return;
    for (size_t i = 1; i < stack->native_count; i++) {
        if (script_in_binary(reading, &layout->code, stack->natives[i].pc)) {
            stack->natives[i - 1].caller = reading_function(reading, "[waiting for the GVL]");
            return;
        }
    }
}

static void resolve(struct reading *reading, struct script_stack *stack)
{
    const struct ruby_layout *layout = reading->layout;
    script_place_in_loops(reading, &layout->code, stack, role_of);
    /* Compiled code saves its position only before it calls a method. */
    size_t loop = 0;
    while (loop < stack->native_count && !stack->natives[loop].evaluates)
        loop++;
    bool leaf_has_line = loop < stack->native_count && stack->natives[loop].site.kind != SITE_JIT;
    for (size_t i = 0; i < stack->frame_count; i++)
        stack->frames[i].function = ruby_function(reading, &stack->frames[i], i || leaf_has_line);
    mark_lock_wait(reading, stack);
}

/* On x86-64, YJIT's code has no frame pointer. It pushes a few registers when the VM calls it, and
 * jumps from one method to the next. */
static enum hook_result leave_compiled(struct reading *reading, struct walk_frame *frame)
{
    const struct ruby_layout *layout = reading->layout;
    const struct cfi_arch *arch = frame->arch;
    struct cfi_frame *regs = &frame->regs;
    if (arch->machine != EM_X86_64 || !cfi_knows(regs, arch->sp))
        return HOOK_PASS;
    u64 sp = regs->registers[arch->sp], word;
    for (u64 at = sp | 8; at - sp < JIT_FRAME_MAX && cfi_read(&frame->stack, at, &word);
         at += STACK_ALIGNMENT) {
        if (!script_returns_to_binary(reading, &layout->code, arch, word))
            continue;
        if (cfi_knows(regs, arch->fp) && regs->registers[arch->fp] - sp < at - sp)
            cfi_read(&frame->stack, at - 8, &regs->registers[arch->fp]);
        regs->known &= arch->callee_saved & ~(u32)YJIT_X86_SAVED;
        regs->pc = word;
        cfi_set(regs, arch->sp, at + 8);
        return HOOK_CALLER;
    }
    return HOOK_PASS;
}

/* Up to 3.2 a thread's first function has the VM's whole stack among its variables, so no snapshot
 * reaches its callers. They stay as they are for as long as the thread lives. */
static enum hook_result leave_thread_base(struct reading *reading, struct walk_frame *frame)
{
    struct ruby_state *state = reading->state;
    const struct cfi_row *row = frame->site.row;
    struct cfi_frame caller = frame->regs;
    u64 end = caller.registers[frame->arch->fp] + row->cfa_offset;
    struct cfi_stack base = {end - SAVED_SIZE_MAX, state->thread_base, sizeof state->thread_base};
    if (row->cfa_register != frame->arch->fp ||
        end - caller.registers[frame->arch->sp] < VM_STACK_LEAST ||
        !memory_copy(&reading->memory, base.base, state->thread_base, base.size) ||
        cfi_step(frame->arch, row, &base, &caller) != CFI_DONE)
        return HOOK_PASS;
    frame->stack = base;
    frame->regs = caller;
    return HOOK_CALLER;
}

static enum hook_result step(struct reading *reading, struct walk_frame *frame)
{
    const struct ruby_layout *layout = reading->layout;
    const struct cfi_row *row = frame->site.row;
    if (frame->site.kind == SITE_JIT)
        return leave_compiled(reading, frame);
    if (!row || row->kind != CFI_CALL || frame->interrupted || frame->guessed ||
        !script_in_binary(reading, &layout->code, frame->regs.pc))
        return HOOK_PASS;
    struct cfi_frame caller = frame->regs;
    enum cfi_result result = cfi_step(frame->arch, row, &frame->stack, &caller);
    if (result == CFI_PAST_STACK)
        return leave_thread_base(reading, frame);
    /* The first function of a fiber has a return address of 0. */
    if (result != CFI_DONE || caller.pc)
        return HOOK_PASS;
    frame->end = WALK_OUTERMOST;
    return HOOK_END;
}

const struct runtime_reader ruby_reader = {
    .learn = ruby_learn,
    .attach = ruby_attach,
    .step = step,
    .interpreter = &(const struct script_interpreter){ruby_describe, resolve},
};
