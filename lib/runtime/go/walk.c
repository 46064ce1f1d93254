#include "runtime/go/walk.h"

#include <elf.h>
#include <stdlib.h>

#include "base/notes.h"
#include "runtime/go/goroutine.h"
#include "runtime/walk/host.h"

struct go_walk {
    struct go_code code;
    struct goroutines goroutines;
    bool met_wait;
};

static bool find_place(struct go_walk *go, const struct walk_frame *frame, struct go_place *place)
{
    if (!go_place_of(&go->code, frame->site, frame->regs.pc - !frame->interrupted, place))
        return false;
    if (!go->met_wait && walk_host_is_wait(go->code.calls.host)) {
        go->met_wait = true;
        note_problem(
            "parked-goroutines",
            "parked goroutines are not seen: one that waits for a channel, a lock, a timer "
            "or the network has no thread, so its wait shows as an idle scheduler's",
            "take Go's own goroutine or block profile, with net/http/pprof");
    }
    return true;
}

static enum hook_result end(struct walk_frame *frame, enum walk_end why)
{
    frame->end = why;
    return HOOK_END;
}

static bool switches_stacks(const struct go_place *place)
{
    return place->role == GO_SETS_SP || place->role == GO_SYSTEMSTACK || place->role == GO_CALLS_C;
}

/* Whether a step from `sp` leads to a Go frame whose record the frame pointer then points at. */
static bool step_is_consistent(struct go_walk *go, struct walk_frame *frame,
                               const struct go_place *place, u64 sp, bool interrupted)
{
    const struct cfi_arch *arch = frame->arch;
    struct cfi_frame regs = frame->regs;
    struct go_place caller;
    cfi_set(&regs, arch->sp, sp);
    if (go_frame_step(arch, place, interrupted, &frame->stack, &regs) != CFI_DONE ||
        !go_place_at(&go->code, frame, regs.pc - 1, &caller))
        return false;
    if (!cfi_knows(&regs, arch->fp))
        return interrupted;
    u64 called;
    return (!caller.depth ||
            regs.registers[arch->fp] == go_frame_record(arch, &caller, regs.registers[arch->sp])) &&
           go_call_to(&go->code, frame, regs.pc, place, &called) != GO_CALL_OTHER;
}

/* Sets the stack pointer to the function's own, if the snapshot holds its frame. */
static bool find_own_frame(struct go_walk *go, struct walk_frame *frame,
                           const struct go_place *place)
{
    const struct cfi_arch *arch = frame->arch;
    u64 sp = frame->regs.registers[arch->sp], fp = frame->regs.registers[arch->fp];
    bool has_fp = cfi_knows(&frame->regs, arch->fp);
    bool moved =
        has_fp && place->depth && !place->at_edge && fp != go_frame_record(arch, place, sp);
    if (frame->interrupted && !moved && step_is_consistent(go, frame, place, sp, true))
        return true;
    sp = has_fp ? go_base_before_switch(&go->code, frame, place, &frame->stack, fp) : 0;
    if (!sp || !step_is_consistent(go, frame, place, sp, false))
        return false;
    cfi_set(&frame->regs, arch->sp, sp);
    return true;
}

static enum hook_result cross_stacks(struct go_walk *go, struct walk_frame *frame,
                                     const struct go_place *place)
{
    const struct cfi_arch *arch = frame->arch;
    /* On arm64, asmcgocall takes the system stack's frame pointer too. */
    bool linked = cfi_knows(&frame->regs, arch->fp) &&
                  (arch->machine == EM_X86_64 || place->role != GO_CALLS_C);
    frame->end = WALK_RUNTIME;
    if (linked && walk_chain_reaches(frame, frame->regs.registers[arch->fp]))
        return HOOK_CHAIN;
    if (goroutine_emit(&go->goroutines, &go->code, frame, place, frame->callee_pc))
        frame->end = WALK_OUTERMOST;
    return HOOK_END;
}

/* On arm64 the handler that injects a call first saves the link register in 16 bytes of its own. */
static enum hook_result leave_injected(struct walk_frame *frame)
{
    const struct cfi_arch *arch = frame->arch;
    u64 sp = frame->regs.registers[arch->sp], link;
    if (arch->machine == EM_AARCH64) {
        if (cfi_read(&frame->stack, sp, &link))
            cfi_set(&frame->regs, arch->return_address, link);
        cfi_set(&frame->regs, arch->sp, sp + 16);
    }
    return HOOK_INTERRUPTED;
}

/* `frame` has the registers of the caller of the function at `place`. */
static enum hook_result arrive(struct go_walk *go, struct walk_frame *frame,
                               const struct go_place *place)
{
    struct go_place caller;
    struct call call;
    switch (place->role) {
    case GO_INJECTED:
        /* Code of the runtime's own may also have called it. */
        call = call_before(&go->code.calls, frame, frame->regs.pc);
        if (call.kind == CALL_DIRECT && go_place_at(&go->code, frame, call.target, &caller) &&
            caller.role == GO_INJECTED)
            return HOOK_CALLER;
        return leave_injected(frame);
    case GO_HANDLER:
        return walk_leave_signal(frame, frame->regs.registers[frame->arch->sp]) ? HOOK_INTERRUPTED
                                                                                : HOOK_CALLER;
    case GO_CALLBACK:
        /* The C that called back is on the system stack, and the goroutine's goes on without it. */
        if (!go_place_at(&go->code, frame, frame->regs.pc, &caller) || caller.role != GO_LEFT_STACK)
            return HOOK_CALLER;
        walk_may_skip(frame);
        return HOOK_INTERRUPTED;
    default:
        return HOOK_CALLER;
    }
}

static enum hook_result step(void *state, struct walk_frame *frame)
{
    struct go_walk *go = state;
    const struct cfi_arch *arch = frame->arch;
    struct cfi_frame *regs = &frame->regs;
    struct go_place place;
    if (!find_place(go, frame, &place))
        return HOOK_PASS;
    if (place.role == GO_ROOT || place.role == GO_OPAQUE)
        return end(frame, place.role == GO_ROOT ? WALK_OUTERMOST : WALK_RUNTIME);
    if (!cfi_knows(regs, arch->sp) && place.depth && cfi_knows(regs, arch->fp))
        cfi_set(regs, arch->sp, go_frame_base(arch, &place, regs->registers[arch->fp]));
    if (!cfi_knows(regs, arch->sp))
        return end(frame, WALK_RUNTIME);
    if (switches_stacks(&place) && !find_own_frame(go, frame, &place))
        return cross_stacks(go, frame, &place);

    switch (go_frame_step(arch, &place, frame->interrupted, &frame->stack, regs)) {
    case CFI_DONE:
        return arrive(go, frame, &place);
    case CFI_PAST_STACK:
        if (place.depth && !frame->interrupted)
            cfi_set(regs, arch->fp, go_frame_record(arch, &place, regs->registers[arch->sp]));
        return HOOK_CHAIN;
    default:
        return end(frame, WALK_RUNTIME);
    }
}

/* A function with no frame record leaves its caller out of the chain. The call before the next
 * return address names that caller, if it is a direct one. */
static enum hook_result follow(void *state, struct walk_frame *frame, u64 next)
{
    struct go_walk *go = state;
    struct go_place place;
    if (!find_place(go, frame, &place))
        return HOOK_PASS;
    if (place.role == GO_ROOT)
        return end(frame, WALK_OUTERMOST);
    /* Where arm64 does not link the two stacks, the chain goes on in stale frames. */
    bool suspect = frame->arch->machine == EM_AARCH64 && switches_stacks(&place);
    bool unsure = frame->interrupted && place.at_edge;
    if (place.role == GO_INJECTED || place.role == GO_HANDLER || place.role == GO_OPAQUE)
        walk_may_skip(frame);
    else if (!next || (place.depth && !unsure && !suspect))
        return HOOK_CALLER;

    u64 called = 0;
    enum go_call call = next ? go_call_to(&go->code, frame, next, &place, &called) : GO_CALL_NONE;
    if (suspect && call != GO_CALL_SAME)
        return end(frame, WALK_RUNTIME);
    if (call == GO_CALL_SAME && place.depth)
        return HOOK_CALLER;
    if (place.role != GO_PLAIN && !switches_stacks(&place))
        return HOOK_CALLER;
    if (call == GO_CALL_OTHER || (call == GO_CALL_SAME && place.has_frame)) {
        walk_emit(frame, frame->regs.pc);
        walk_emit(frame, (call == GO_CALL_OTHER ? called : place.entry) + 1);
    } else {
        walk_may_skip(frame);
    }
    return HOOK_CALLER;
}

static void *open_hook(struct walk_host *host, const char *store)
{
    struct go_walk *go = xcalloc(1, sizeof *go);
    go->code.store = store;
    go->code.calls.host = host;
    return go;
}

static void forget(void *state)
{
    go_code_clear(&((struct go_walk *)state)->code);
}

static void close_hook(void *state)
{
    struct go_walk *go = state;
    goroutines_free(&go->goroutines);
    go_code_clear(&go->code);
    free(go);
}

const struct walk_hook go_walk_hook = {
    .open = open_hook, .close = close_hook, .forget = forget, .step = step, .follow = follow};
