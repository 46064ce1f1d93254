/* Whether interrupted code has a frame of its own. Builtins build one only on the paths that call,
 * and no table says where. So the instructions are followed until one of them tells: code that is
 * about to leave a frame or to call has one, and code that is about to build one or to return has
 * none. */
#include <elf.h>

#include "runtime/node/read/v8.h"

enum {
    INSTRUCTION_MAX = 16,
    STEPS_MAX = 400,
    BRANCHES_MAX = 8,
    BASELINE_PROLOGUE_MAX = 64,
    ARGUMENTS_SEARCHED = 12,
    ARM64_LINK = 30,
};

enum finding {
    FOUND_NOTHING,
    FOUND_FRAME,
    FOUND_NO_FRAME,
    FOUND_JUMP, /* through a register: to another function, or within a switch */
};

struct path {
    u64 pc;
    s64 moved;  /* the stack pointer, since the interruption */
    u32 pushed; /* x86-64's registers, by their DWARF numbers */
};

struct decoded {
    struct instruction is;
    u8 bytes[INSTRUCTION_MAX];
    size_t size;
};

static bool is_x86(const struct reading *reading)
{
    return reading->exports.machine == EM_X86_64;
}

static struct decoded decode(struct reading *reading, u64 pc)
{
    struct decoded one;
    bool read = memory_copy(&reading->memory, pc, one.bytes, sizeof one.bytes);
    struct cursor in = cursor_of(one.bytes, sizeof one.bytes);
    one.is = cfi_decode_instruction(is_x86(reading) ? &cfi_x86_64 : &cfi_arm64, &in);
    one.size = sizeof one.bytes - cursor_left(&in);
    if (!read || in.bad)
        one.is = (struct instruction){.flow = FLOW_END};
    return one;
}

struct instruction v8_decode(struct reading *reading, u64 *pc)
{
    struct decoded one = decode(reading, *pc);
    *pc += one.size;
    return one.is;
}

bool v8_follows_call(struct reading *reading, u64 pc)
{
    for (size_t size = is_x86(reading) ? 2 : 4; size <= (is_x86(reading) ? 8 : 4); size++) {
        struct decoded one = decode(reading, pc - size);
        if (one.is.flow == FLOW_CALL && one.size == size)
            return true;
    }
    return false;
}

/* Before a tail call, the caller's frame pointer is loaded through the frame pointer. */
static bool leaves_frame(const struct reading *reading, const struct decoded *one)
{
    const char *load = is_x86(reading) ? "\x48\x8b\x6d\x00" : "\xbd\x7b\x40\xa9";
    return one->is.change == SP_FROM_FP || (one->is.moves[KEPT_FP] && !one->is.stores) ||
           memcmp(one->bytes, load, 4) == 0;
}

static u32 register_pushed(const struct reading *reading, const struct decoded *one)
{
    static const u8 dwarf[] = {0, 2, 1, 3, 7, 6, 4, 5};
    bool extended = one->bytes[0] == 0x41;
    u8 opcode = one->bytes[extended];
    if (!is_x86(reading) || opcode >> 3 != 0x50 >> 3)
        return 0;
    return 1U << (extended ? 8 + opcode % 8 : dwarf[opcode % 8]);
}

struct search {
    struct path branches[BRANCHES_MAX];
    size_t count;
    unsigned steps;
};

/* Unless it finds a frame, `path->moved` is then where the return address should be. */
static enum finding follow(struct reading *reading, struct search *search, struct path *path)
{
    while (search->steps++ < STEPS_MAX) {
        struct decoded one = decode(reading, path->pc);
        path->pc += one.size;
        if (leaves_frame(reading, &one) || one.is.flow == FLOW_CALL)
            return FOUND_FRAME;
        if (one.is.change == FP_FROM_SP)
            path->moved += WORD;
        if (one.is.change == FP_FROM_SP || one.is.flow == FLOW_RETURN)
            return FOUND_NO_FRAME;
        if (one.is.flow == FLOW_END)
            return one.is.indirect ? FOUND_JUMP : FOUND_NOTHING;
        path->moved += one.is.change == SP_ADD ? one.is.amount : 0;
        path->pushed |= register_pushed(reading, &one);
        u64 target = path->pc + (u64)one.is.target;
        if (one.is.flow == FLOW_BRANCH && search->count < BRANCHES_MAX)
            search->branches[search->count++] = (struct path){target, path->moved, path->pushed};
        if (one.is.flow == FLOW_JUMP)
            path->pc = target;
        /* A loop that is closed by a jump is left by one of its branches. */
        if (one.is.flow == FLOW_JUMP && one.is.target < 0 && search->steps > STEPS_MAX / 4)
            break;
    }
    return FOUND_NOTHING;
}

static enum finding explore(struct reading *reading, u64 pc, struct path *found)
{
    struct search search = {.branches = {{.pc = pc}}, .count = 1};
    enum finding best = FOUND_NOTHING;
    for (size_t i = 0; i < search.count; i++) {
        struct path path = search.branches[i];
        enum finding finding = follow(reading, &search, &path);
        if (finding != FOUND_NOTHING && best == FOUND_NOTHING)
            *found = path;
        if (finding == FOUND_FRAME || finding == FOUND_NO_FRAME)
            return finding;
        best = MAX(best, finding);
    }
    return best;
}

/* Builtins never change, and other code is known by its stamp. */
static enum finding explore_once(struct reading *reading, const struct walk_frame *frame,
                                 const struct v8_code *code, struct path *found)
{
    struct explored {
        u64 pc, stamp;
        s32 moved;
        u16 pushed;
        u8 finding;
    };
    u64 pc = frame->regs.pc, stamp = code ? code->seen.stamp : 0;
    if (!code && frame->site.kind == SITE_JIT && !v8_builtin_at(reading, frame->process, pc))
        return explore(reading, pc, found);
    struct explored *known = v8_leaf_slot(reading, KEY_LEAF_PATHS, pc, sizeof *known);
    if (known->pc == pc && known->stamp == stamp) {
        *found = (struct path){pc, known->moved, known->pushed};
        return known->finding;
    }
    enum finding finding = explore(reading, pc, found);
    if (!reading->memory.bad)
        *known = (struct explored){pc, stamp, (s32)found->moved, (u16)found->pushed, finding};
    return finding;
}

/* On x86-64, a baseline function's first call is the one that builds its frame. */
static bool is_before_first_call(struct reading *reading, u64 start, u64 pc)
{
    if (!is_x86(reading) || pc - start > BASELINE_PROLOGUE_MAX)
        return false;
    for (struct decoded one; start < pc; start += MAX(one.size, 1))
        if ((one = decode(reading, start)).is.flow == FLOW_CALL)
            return false;
    return true;
}

static bool returns_to(struct reading *reading, const struct walk_frame *frame, u64 pc, u64 sp,
                       struct cfi_frame *caller)
{
    caller->pc = walk_code_address(frame->arch, pc);
    cfi_set(caller, frame->arch->sp, sp);
    return ivmap_find(&frame->process->mappings, caller->pc) &&
           v8_follows_call(reading, caller->pc);
}

static bool returns_by(struct reading *reading, const struct walk_frame *frame, u64 address,
                       struct cfi_frame *caller)
{
    u64 pc;
    return cfi_read(&frame->stack, address, &pc) &&
           returns_to(reading, frame, pc, address + WORD, caller);
}

/* While arguments are being pushed or dropped, the return address waits in a register or lies
 * among them. */
static bool find_return(struct reading *reading, const struct walk_frame *frame,
                        const struct path *path, bool is_sure, struct cfi_frame *caller)
{
    const struct cfi_frame *regs = &frame->regs;
    u64 sp = regs->registers[frame->arch->sp];
    if (!is_x86(reading))
        return cfi_knows(regs, ARM64_LINK) &&
               returns_to(reading, frame, regs->registers[ARM64_LINK], sp, caller);
    if (returns_by(reading, frame, sp + (u64)path->moved, caller) ||
        returns_by(reading, frame, sp, caller))
        return true;
    for (unsigned number = 0; number < CFI_REGISTERS; number++)
        if (path->pushed >> number & 1 && cfi_knows(regs, number) &&
            returns_to(reading, frame, regs->registers[number], sp, caller))
            return true;
    u64 fp = regs->registers[frame->arch->fp];
    for (u64 at = sp + WORD; is_sure && at < fp && at - sp <= ARGUMENTS_SEARCHED * WORD; at += WORD)
        if (returns_by(reading, frame, at, caller))
            return true;
    return false;
}

enum leaf_state v8_examine_leaf(struct reading *reading, const struct walk_frame *frame,
                                const struct v8_code *code, struct cfi_frame *caller)
{
    u64 baseline = code && code->tier == TIER_BASELINE ? code->start : 0;
    struct path path = {0};
    enum finding finding = baseline && is_before_first_call(reading, baseline, frame->regs.pc)
                               ? FOUND_NO_FRAME
                               : explore_once(reading, frame, code, &path);
    /* Compiled functions jump through a register only within themselves. */
    if (finding == FOUND_FRAME || (finding != FOUND_NO_FRAME && frame->site.kind == SITE_JIT &&
                                   !v8_builtin_at(reading, frame->process, frame->regs.pc)))
        return LEAF_FRAMED;
    if (finding != FOUND_NOTHING && frame->stack.size &&
        find_return(reading, frame, &path, finding == FOUND_NO_FRAME, caller))
        return LEAF_FRAMELESS;
    return LEAF_LOST;
}
