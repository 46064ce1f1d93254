/* Finds the native frame of the eval loop that runs each of Python's frames. */
#include "runtime/python/read/reader.h"

#include "runtime/python/read/python.h"

enum {
    MISSED_MAX = 3 /* frames in a row whose eval loop was not recognised */
};

static bool is_entry(const struct python_layout *layout, const struct script_frame *frame)
{
    return layout->entry_least && frame->words[WORD_ENTRY] >> 56 >= layout->entry_least;
}

/* The binary's code lies below its data. */
static bool is_in_binary(const struct reading *reading, const struct script_native *native)
{
    const struct python_layout *layout = reading->layout;
    return native->pc - reading->exports.base < layout->runtime;
}

/* Up to 3.10 each frame has an eval loop of its own, which keeps the frame's address. The loop's
 * cold part has no symbol, but the same size on the stack. */
static void place_by_pointer(struct reading *reading, struct script_stack *stack)
{
    struct python_state *state = reading->state;
    size_t next = 0;
    for (size_t i = 0; i < stack->native_count; i++) {
        struct script_native *native = &stack->natives[i];
        u64 size = native->end - native->sp;
        if (native->evaluates && native->end && i)
            state->eval_frame_size = size;
        bool may_be_cold = size == state->eval_frame_size && is_in_binary(reading, native);
        size_t reach = native->evaluates ? MISSED_MAX + 1 : may_be_cold;
        for (size_t k = next; k < MIN(next + reach, stack->frame_count); k++) {
            if (script_native_holds(stack, native, stack->frames[k].words[0])) {
                stack->frames[k].at = native;
                next = k + 1;
                break;
            }
        }
    }
}

/* In 3.11 each eval loop has a _PyCFrame among its variables, which names its innermost frame. */
static void place_by_cframe(const struct python_layout *layout, struct script_stack *stack)
{
    u64 cframe = stack->thread[WORD_CFRAME], innermost;
    for (size_t i = 0; i < stack->frame_count; i++) {
        if (!cfi_read(&stack->snapshot, cframe + layout->at[CFRAME_FRAME], &innermost) ||
            innermost != stack->frames[i].words[0])
            return;
        while (i < stack->frame_count && !is_entry(layout, &stack->frames[i]))
            i++;
        if (i == stack->frame_count)
            return;
        stack->frames[i].at = script_native_at(stack, cframe);
        if (!cfi_read(&stack->snapshot, cframe + layout->at[CFRAME_PREVIOUS], &cframe))
            return;
    }
}

/* From 3.12 each run ends in a frame that is one of its eval loop's variables. */
static void place_by_entry(const struct python_layout *layout, struct script_stack *stack)
{
    for (size_t i = 0; i < stack->frame_count; i++)
        if (is_entry(layout, &stack->frames[i]))
            stack->frames[i].at = script_native_at(stack, stack->frames[i].words[0]);
}

/* A perf trampoline calls the eval loop, and has the name of that run's outermost function. */
static void drop_trampolines(struct script_stack *stack)
{
    for (size_t i = 0; i < stack->frame_count; i++) {
        struct script_native *at = stack->frames[i].at;
        if (at && at + 1 < stack->natives + stack->native_count && at[1].site.kind == SITE_JIT)
            at[1].dropped = true;
    }
}

/* A thread that waits for the GIL is in a futex that lies within it. */
static void mark_lock_wait(struct reading *reading, struct script_stack *stack)
{
    const struct python_layout *layout = reading->layout;
    u64 lock = layout->at[RUNTIME_LOCK]
                   ? reading->exports.base + layout->runtime + layout->at[RUNTIME_LOCK]
                   : stack->thread[WORD_LOCK];
    if (!stack->first_argument || stack->first_argument - lock >= layout->lock_size)
        return;
    size_t last = 0;
    while (last + 1 < stack->native_count && !is_in_binary(reading, &stack->natives[last + 1]))
        last++;
    stack->natives[last].caller = reading_function(reading, "[waiting for the GIL]");
}

static void resolve(struct reading *reading, struct script_stack *stack)
{
    const struct python_layout *layout = reading->layout;
    for (size_t i = 0; i < stack->native_count; i++)
        stack->natives[i].evaluates =
            stack->natives[i].pc - (reading->exports.base + layout->eval) < layout->eval_size;
    for (size_t i = 0; i < stack->frame_count; i++) {
        struct script_frame *frame = &stack->frames[i];
        if (layout->minor < 12 || !is_entry(layout, frame))
            frame->function = python_function(reading, frame);
    }
    if (layout->minor < 11)
        place_by_pointer(reading, stack);
    else if (layout->minor == 11)
        place_by_cframe(layout, stack);
    else
        place_by_entry(layout, stack);
    drop_trampolines(stack);
    mark_lock_wait(reading, stack);
}

const struct runtime_reader python_reader = {
    .learn = python_learn,
    .attach = python_attach,
    .interpreter = &(const struct script_interpreter){python_describe, resolve},
};
