#include "runtime/calls.h"

#include <elf.h>

#include "runtime/walk/host.h"

enum {
    CALL_SIZE_MAX = 8,
    INSTRUCTION_SIZE_MAX = 16,
    PAGE_SIZE_LEAST = 4096,
    CODE_SCAN_MAX = 8192,
    TAIL_CALLS_MAX = 4,
};

/* A JIT may reuse an address for other code. */
#define JIT_CODE_LIFE (2 * NS_PER_SECOND)

bool code_is_fresh(const struct walk_frame *frame, struct site site, u64 then)
{
    return site.kind != SITE_JIT || frame->sample->who.time < then + JIT_CODE_LIFE;
}

struct instruction instruction_at(struct memory *memory, const struct cfi_arch *arch, u64 *address)
{
    u8 code[INSTRUCTION_SIZE_MAX];
    size_t size = sizeof code;
    if (!memory_copy(memory, *address, code, size)) {
        size = MIN(size, PAGE_SIZE_LEAST - *address % PAGE_SIZE_LEAST);
        size = memory_copy(memory, *address, code, size) ? size : 0;
    }
    struct cursor in = cursor_of(code, size);
    struct instruction instruction = cfi_decode_instruction(arch, &in);
    *address += size - cursor_left(&in);
    return instruction;
}

/* x86-64 cannot be decoded backwards, so every length is tried. The last bytes of an indirect call
 * can look like a direct one, but then hardly ever one that leads to code. */
static struct call decode_before(const struct walk_frame *frame, const u8 *end, u64 address)
{
    bool x86 = frame->arch->machine == EM_X86_64;
    struct call call = {CALL_NONE, 0};
    for (size_t size = x86 ? 2 : 4; size <= (x86 ? CALL_SIZE_MAX : 4); size++) {
        struct cursor in = cursor_of(end - size, size);
        struct instruction instruction = cfi_decode_instruction(frame->arch, &in);
        u64 target = address + (u64)instruction.target;
        if (instruction.flow != FLOW_CALL || cursor_left(&in))
            continue;
        if (!instruction.indirect && sites_find(frame->sites, target).kind != SITE_UNMAPPED)
            return (struct call){CALL_DIRECT, target};
        /* The stub that a JIT calls may be in a mapping that we have yet to hear of. */
        call.kind = CALL_INDIRECT;
    }
    return call;
}

struct call call_before(struct calls *calls, const struct walk_frame *frame, u64 address)
{
    u32 process = frame->process->index;
    u64 hash = (address + process) * GOLDEN_RATIO;
    struct known_call *known = &calls->known[(hash >> 32) % COUNT_OF(calls->known)];
    bool is_known = known->address == address && known->process == process;
    if (is_known && code_is_fresh(frame, sites_find(frame->sites, address - 1), known->time))
        return (struct call){known->kind, known->target};

    u8 code[CALL_SIZE_MAX];
    struct memory *memory = walk_host_memory(calls->host, frame);
    if (!memory || !memory_copy(memory, address - sizeof code, code, sizeof code))
        return is_known ? (struct call){known->kind, known->target} : (struct call){CALL_UNREAD, 0};
    struct call call = decode_before(frame, code + sizeof code, address);
    *known = (struct known_call){address, frame->sample->who.time, process, call.kind, call.target};
    return call;
}

/* Reads the instructions in order, up to a last one that no earlier branch leads past. */
enum lead function_leads_to(struct memory *memory, const struct cfi_arch *arch, u64 start, u64 pc)
{
    u64 at = start, reach = start;
    bool may_leave = false;
    for (int jumps = 0; jumps < TAIL_CALLS_MAX && at - start < CODE_SCAN_MAX;) {
        u64 here = at;
        struct instruction instruction = instruction_at(memory, arch, &at);
        enum flow flow = instruction.flow;
        u64 target = at + (u64)instruction.target;
        if (pc >= here && pc < at)
            return LEADS_THERE;
        bool by_slot = instruction.through_slot && flow != FLOW_CALL;
        bool inside = !by_slot && target >= start && target <= MAX(reach, at);
        if (by_slot)
            target = memory_u64(memory, target);
        else if (flow == FLOW_BRANCH && target - at < CODE_SCAN_MAX)
            reach = MAX(reach, target);
        else if (flow == FLOW_BRANCH)
            may_leave |= !inside;
        if (flow == FLOW_NEXT || flow == FLOW_BRANCH || flow == FLOW_CALL)
            continue;
        bool goes_on = by_slot || (flow == FLOW_JUMP && !inside);
        may_leave |= flow == FLOW_END && !by_slot;
        if (at <= reach && at > here) {
            may_leave |= goes_on;
            continue;
        }
        if (!goes_on)
            return may_leave ? LEADS_UNKNOWN : LEADS_ELSEWHERE;
        /* A jump a little way on may be to a loop's test, past the body that follows it. */
        if (!by_slot && target - at < CODE_SCAN_MAX && pc - at < target - at)
            may_leave = true;
        at = reach = start = target;
        jumps++;
    }
    return LEADS_UNKNOWN;
}
