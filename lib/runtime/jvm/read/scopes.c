/* Decodes what a compiled method says of its inlining. It describes only safepoints, which are
 * calls and the polls of loops, unless the JVM was asked for more. */
#include <elf.h>

#include "runtime/jvm/read/jvm.h"
#include "symbols/cfi/instruction.h"

enum {
    PCS_MAX = 1 << 20,
    LOOPS_MAX = 128,
    POLLS_MAX = 32,
    HIGH_BYTE = 192,
    NO_ZERO_BYTES_JDK = 20,
};

struct tables {
    struct reading *reading;
    u64 method;
    u64 code;
    u64 metadata;
    u64 scopes;
    u64 pcs; /* sorted, between two that describe nothing */
    u64 pc_count;
};

static bool find_tables(struct reading *reading, u64 blob, struct tables *tables)
{
    bool apart = jvm_field(reading, NMETHOD_IMMUTABLE_DATA)->present;
    u64 base = apart ? jvm_get(reading, blob, NMETHOD_IMMUTABLE_DATA) : blob;
    *tables = (struct tables){
        .reading = reading,
        .method = jvm_get(reading, blob, NMETHOD_METHOD),
        .code = jvm_get_place(reading, blob, BLOB_CODE, blob),
        .scopes = jvm_get_place(reading, blob, NMETHOD_SCOPES, base),
        .pcs = jvm_get_place(reading, blob, NMETHOD_PCS, base),
    };
    if (jvm_field(reading, BLOB_MUTABLE_DATA)->present)
        tables->metadata = jvm_get(reading, blob, BLOB_MUTABLE_DATA) +
                           jvm_get(reading, blob, BLOB_RELOCATION_SIZE);
    else
        tables->metadata = jvm_get_place(reading, blob, NMETHOD_METADATA,
                                         blob + (apart ? jvm_get(reading, blob, BLOB_DATA) : 0));
    u64 end = apart ? tables->scopes : jvm_get_place(reading, blob, NMETHOD_DEPENDENCIES, blob);
    tables->pc_count = (end - tables->pcs) / jvm_field(reading, SIZE_OF_PC)->offset;
    return tables->pc_count < PCS_MAX && !reading->memory.bad;
}

static s32 pc_field(const struct tables *tables, u64 index, enum jvm_member member)
{
    u64 entry = tables->pcs + index * jvm_field(tables->reading, SIZE_OF_PC)->offset;
    return index < tables->pc_count ? (s32)jvm_get(tables->reading, entry, member) : 0;
}

/* The index of the first description at or after `pc`. */
static u64 first_from(const struct tables *tables, u64 pc)
{
    u64 low = 0, high = tables->pc_count;
    while (low < high) {
        u64 middle = low + (high - low) / 2;
        if (pc_field(tables, middle, PC_OFFSET) < (s64)(pc - tables->code))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool describes(const struct tables *tables, u64 index, u64 pc)
{
    return pc_field(tables, index, PC_SCOPE) &&
           tables->code + (u64)pc_field(tables, index, PC_OFFSET) == pc;
}

/* Pack200's UNSIGNED5: up to five digits in base 64, of which a low one is the last. */
static u32 take_number(struct reading *reading, u64 *at)
{
    u32 excess = jvm_version(reading) >= NO_ZERO_BYTES_JDK, sum = 0;
    for (unsigned i = 0; i < 5; i++) {
        u32 byte = memory_u8(&reading->memory, (*at)++);
        sum += (byte - excess) << 6 * i;
        if (byte < HIGH_BYTE)
            break;
    }
    return sum;
}

/* Where nothing is described, that leaves the compiled method alone. */
static bool decode(const struct tables *tables, u64 index, struct scopes *scopes)
{
    struct reading *reading = tables->reading;
    u64 methods[INLINING_MAX];
    size_t count = 0;
    for (u32 offset = (u32)pc_field(tables, index, PC_SCOPE); offset;) {
        u64 at = tables->scopes + offset;
        u32 sender = take_number(reading, &at);
        u64 number = take_number(reading, &at);
        if (sender >= offset || !number || count == INLINING_MAX)
            return false;
        methods[count++] = memory_u64(&reading->memory, tables->metadata + 8 * (number - 1));
        offset = sender;
    }
    if (!count)
        methods[count++] = tables->method;
    for (scopes->count = 0; count;)
        scopes->methods[scopes->count++] = methods[--count];
    return scopes->methods[0] == tables->method && !reading->memory.bad;
}

static void keep_common(struct scopes *scopes, const struct scopes *other)
{
    size_t count = 0;
    while (count < MIN(scopes->count, other->count) &&
           scopes->methods[count] == other->methods[count])
        count++;
    scopes->count = count;
}

struct loops {
    struct loop {
        u64 start;
        u64 end;
    } items[LOOPS_MAX];
    size_t count;
    u64 polls[POLLS_MAX];
    size_t poll_count;
};

/* A load that faults when the JVM wants the thread to stop: `test %eax, (...)`, or `ldr wzr`. */
static bool may_be_poll(const struct code *code, u64 pc)
{
    struct cursor in = cursor_of(code->bytes.data, code->bytes.size);
    cursor_take(&in, pc - code->start);
    if (code->arch->machine == EM_AARCH64)
        return (cursor_u32(&in) & 0xfffffc1f) == 0xb940001f;
    u8 opcode = cursor_u8(&in);
    if (opcode == 0x41)
        opcode = cursor_u8(&in);
    return opcode == 0x85 && cursor_u8(&in) < 8 && !in.bad;
}

/* Lists what lies from `pc` on. Returns the lowest address that a jump there leads back to. */
static u64 find_loops(const struct code *code, u64 pc, struct loops *loops)
{
    u64 lowest = pc;
    loops->count = loops->poll_count = 0;
    while (pc - code->start < code->bytes.size && loops->count < LOOPS_MAX) {
        if (may_be_poll(code, pc) && loops->poll_count < POLLS_MAX)
            loops->polls[loops->poll_count++] = pc;
        struct instruction instruction = code_decode(code, &pc);
        u64 target = pc + (u64)instruction.target;
        bool jumps = instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP;
        if (jumps && target < pc && target >= code->start) {
            loops->items[loops->count++] = (struct loop){target, pc};
            lowest = MIN(lowest, target);
        }
    }
    return lowest;
}

static bool loop_holds(const struct loop *loop, u64 pc)
{
    return pc >= loop->start && pc < loop->end;
}

static const struct loop *innermost_loop(const struct loops *loops, u64 pc)
{
    const struct loop *best = NULL;
    for (const struct loop *loop = loops->items; loop < loops->items + loops->count; loop++)
        if (loop_holds(loop, pc) && (!best || loop->end - loop->start < best->end - best->start))
            best = loop;
    return best;
}

/* A loop's own poll belongs to the method that has the loop, and so does all that is in it. */
static void deepen_by_loops(const struct tables *tables, const struct code *code, u64 pc,
                            struct scopes *scopes)
{
    struct loops loops;
    u64 lowest = find_loops(code, pc, &loops);
    if (lowest < pc)
        find_loops(code, lowest, &loops);
    for (size_t i = 0; i < loops.poll_count; i++) {
        const struct loop *loop = innermost_loop(&loops, loops.polls[i]);
        if (!loop || !loop_holds(loop, pc))
            continue;
        struct scopes owner, other;
        u64 index = first_from(tables, loops.polls[i]);
        if (!describes(tables, index, loops.polls[i]) || !decode(tables, index, &owner))
            continue;
        for (size_t j = 0; j < loops.poll_count; j++)
            if (j != i && loop_holds(loop, loops.polls[j]) &&
                decode(tables, first_from(tables, loops.polls[j]), &other))
                keep_common(&owner, &other);
        if (owner.count > scopes->count)
            *scopes = owner;
    }
}

bool jvm_scopes(struct reading *reading, u64 blob, u64 pc, bool interrupted,
                const struct code *code, struct scopes *scopes)
{
    struct tables tables;
    if (!find_tables(reading, blob, &tables))
        return false;
    /* A description is of the instructions that end at its pc. */
    u64 next = first_from(&tables, pc + interrupted);
    if (!decode(&tables, next, scopes))
        return false;
    bool at_safepoint = !interrupted && describes(&tables, next, pc);
    if (!at_safepoint && !jvm_of(reading)->describes_every_pc) {
        struct scopes previous;
        if (!decode(&tables, next - 1, &previous))
            return false;
        keep_common(scopes, &previous);
        if (code)
            deepen_by_loops(&tables, code, pc, scopes);
    }
    scopes->at_safepoint = at_safepoint;
    return !reading->memory.bad;
}
