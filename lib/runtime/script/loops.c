#include "runtime/script/loops.h"

#include <elf.h>

#include "runtime/calls.h"

enum {
    CALL_SIZE_MAX = 8,
    /* A sample may come when a loop's frame is pushed and the loop not entered, or in a part of the
     * loop that the compiler has set apart. */
    RUNS_AHEAD = 2,
    HAND_OVER_DEPTH = 3, /* native frames from a loop to the compiled code that it calls */
};

bool script_find_code(struct reading *reading, u64 address, struct script_code *code)
{
    code->binary = segments_extent(&reading->exports, &reading->memory, PT_LOAD, PF_X);
    code->loop = segments_function_at(&reading->exports, &reading->memory, address);
    bool found = extent_holds(code->binary, address) && extent_holds(code->loop, address);
    code->binary.start -= reading->exports.base;
    code->loop.start -= reading->exports.base;
    return found;
}

bool script_in_binary(const struct reading *reading, const struct script_code *code, u64 address)
{
    return extent_holds(code->binary, address - reading->exports.base);
}

bool script_returns_to_binary(struct reading *reading, const struct script_code *code,
                              const struct cfi_arch *arch, u64 address)
{
    bool x86 = arch->machine == EM_X86_64;
    if (!script_in_binary(reading, code, address))
        return false;
    for (u64 size = x86 ? 2 : 4; size <= (x86 ? CALL_SIZE_MAX : 4); size++) {
        u64 at = address - size;
        if (instruction_at(&reading->memory, arch, &at).flow == FLOW_CALL && at == address)
            return true;
    }
    return false;
}

struct placing {
    struct script_stack *stack;
    enum script_role (*role_of)(const struct script_frame *frame);
    size_t next; /* the innermost frame with no place */
};

static bool is_held(const struct placing *placing, const struct script_native *native, size_t index)
{
    const struct script_frame *frame = &placing->stack->frames[index];
    for (u32 i = 0; i < native->saved_count; i++)
        if (native->saved[i] == frame->words[0])
            return placing->role_of(frame) != SCRIPT_BUILT_IN;
    return false;
}

/* One past the entry of the run that goes on from this frame. */
static size_t run_end(const struct placing *placing, size_t from)
{
    const struct script_stack *stack = placing->stack;
    while (from < stack->frame_count)
        if (placing->role_of(&stack->frames[from++]) == SCRIPT_ENTRY)
            break;
    return from;
}

/* The first frame of that range whose address is in the native frame's registers, or `end`. */
static size_t first_held(const struct placing *placing, const struct script_native *native,
                         size_t from, size_t end)
{
    while (from < end && !is_held(placing, native, from))
        from++;
    return from;
}

/* Where the run begins that this loop is in. One that holds a frame which is further in than itself
 * has lost its register to a callee that saved it out of the unwinder's sight. */
static size_t run_of(const struct placing *placing, const struct script_native *loop)
{
    size_t start = placing->next;
    if (first_held(placing, loop, 0, start) < start)
        return start;
    for (int ahead = 0; ahead <= RUNS_AHEAD; ahead++) {
        size_t end = run_end(placing, start);
        if (first_held(placing, loop, start, end) < end)
            return start;
        start = end;
    }
    return placing->next;
}

/* Compiled code may run only the inner part of a run, for a loop that called it. */
static size_t own_end(const struct placing *placing, const struct script_native *loop, size_t start)
{
    const struct script_native *last = placing->stack->natives + placing->stack->native_count - 1;
    size_t end = run_end(placing, start), own = first_held(placing, loop, start, end);
    for (const struct script_native *caller = loop; caller < last && own < end;) {
        if (++caller - loop > HAND_OVER_DEPTH)
            break;
        if (caller->evaluates && caller->site.kind != loop->site.kind)
            return first_held(placing, caller, own + 1, end);
    }
    return end;
}

size_t script_place_in_loops(const struct reading *reading, const struct script_code *code,
                             struct script_stack *stack,
                             enum script_role (*role_of)(const struct script_frame *frame))
{
    for (size_t i = 0; i < stack->native_count; i++) {
        struct script_native *native = &stack->natives[i];
        native->evaluates = native->site.kind == SITE_JIT ||
                            extent_holds(code->loop, native->pc - reading->exports.base);
    }
    struct placing placing = {.stack = stack, .role_of = role_of};
    struct script_native *innermost = NULL; /* of the binary's, since the last loop */
    for (size_t i = 0; i < stack->native_count && placing.next < stack->frame_count; i++) {
        struct script_native *native = &stack->natives[i];
        if (!innermost && script_in_binary(reading, code, native->pc))
            innermost = native;
        if (!native->evaluates)
            continue;
        size_t start = run_of(&placing, native);
        if (start > placing.next && innermost && innermost != native) {
            stack->frames[start - 1].at = innermost;
            stack->frames[start - 1].above = true;
        }
        placing.next = own_end(&placing, native, start);
        stack->frames[placing.next - 1].at = native;
        innermost = NULL;
    }
    return placing.next;
}
