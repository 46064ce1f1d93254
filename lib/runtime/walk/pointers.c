#include "runtime/walk/pointers.h"

#include <stdlib.h>

#include "base/map.h"
#include "runtime/process/inspect.h"
#include "runtime/walk/host.h"
#include "runtime/walk/prologues.h"

enum habit {
    OUT_OF_REACH,
    KEEPS_POINTERS,
    LACKS_POINTERS,
    NO_RUNTIME, /* that we know, so each function has to show */
};

struct pointers {
    struct prologues prologues;
    struct map habits; /* by process, and kind of code */
    struct known_link {
        u64 target;
        u64 pc;
        u32 process;
        bool skips;
    } links[256];
};

static enum habit habit_of(struct pointers *pointers, const struct walk_frame *frame)
{
    /* Native code may run before the runtime is loaded. */
    u64 key = (u64)frame->process->index << 1 | (frame->site.kind == SITE_JIT);
    struct map_slot *slot = map_put_in_cache(&pointers->habits, key);
    /* Only the host knows whether the pid still belongs to the process that was sampled. */
    if (!slot->number && walk_host_memory(pointers->prologues.calls.host, frame)) {
        struct jit_process process;
        bool seen = jit_inspect(frame->process->pid, &process) == 0;
        slot->number = !seen || !process.runtime || process.runtime == &runtime_plain ? NO_RUNTIME
                       : process.lacks_frame_pointers ? LACKS_POINTERS
                                                      : KEEPS_POINTERS;
        jit_process_free(&process);
    }
    return (enum habit)slot->number;
}

/* Whether the call before `return_address` cannot have led to the native code at `pc`. */
static bool link_skips(struct pointers *pointers, const struct walk_frame *frame, u64 pc,
                       u64 return_address)
{
    struct calls *calls = &pointers->prologues.calls;
    if (habit_of(pointers, frame) != NO_RUNTIME)
        return false;
    struct call call = call_before(calls, frame, return_address);
    if (call.kind != CALL_DIRECT)
        return false;
    u32 process = frame->process->index;
    struct known_link *known = &pointers->links[(pc ^ call.target) % COUNT_OF(pointers->links)];
    if (known->target == call.target && known->pc == pc && known->process == process)
        return known->skips;
    struct memory *memory = walk_host_memory(calls->host, frame);
    bool skips =
        memory && function_leads_to(memory, frame->arch, call.target, pc) == LEADS_ELSEWHERE;
    if (memory && !memory->bad)
        *known = (struct known_link){call.target, pc, process, skips};
    return skips;
}

/* For a frame in JIT code with no row: whether its instructions must be asked. */
static bool needs_prologue(struct pointers *pointers, struct walk_frame *frame)
{
    if (frame->site.kind != SITE_JIT || frame->site.row)
        return false;
    enum habit habit = habit_of(pointers, frame);
    if (habit == LACKS_POINTERS)
        walk_may_skip(frame);
    return habit == NO_RUNTIME;
}

static enum hook_result step(void *state, struct walk_frame *frame)
{
    struct pointers *pointers = state;
    if (frame->guessed && frame->callee.kind == SITE_NATIVE &&
        link_skips(pointers, frame, frame->callee_pc - !frame->callee_interrupted, frame->regs.pc))
        walk_may_skip(frame);
    return needs_prologue(pointers, frame) ? prologues_step(&pointers->prologues, frame)
                                           : HOOK_PASS;
}

static enum hook_result follow(void *state, struct walk_frame *frame, u64 next)
{
    struct pointers *pointers = state;
    if (next && frame->site.kind == SITE_NATIVE && !frame->site.row &&
        link_skips(pointers, frame, frame->regs.pc - !frame->interrupted, next))
        walk_may_skip(frame);
    return next && needs_prologue(pointers, frame) ? prologues_follow(&pointers->prologues, frame)
                                                   : HOOK_PASS;
}

static void *open_hook(struct walk_host *host, const char *store)
{
    (void)store;
    struct pointers *pointers = xcalloc(1, sizeof *pointers);
    pointers->prologues.calls.host = host;
    return pointers;
}

static void close_hook(void *state)
{
    struct pointers *pointers = state;
    prologues_free(&pointers->prologues);
    map_free(&pointers->habits);
    free(pointers);
}

const struct walk_hook frame_pointers_hook = {.open = open_hook,
                                              .close = close_hook,
                                              .step = step,
                                              .follow = follow,
                                              .skips_described = true};
