/* The functions that Maglev has inlined at an address. Its code has no source positions. But each
 * call and each check says which interpreted frames would replace it, were it given up there. */
#include "base/cursor.h"
#include "runtime/node/read/v8.h"

enum {
    SAFEPOINT_HEADER_SIZE = 16,
    SAFEPOINTS_MAX = 1 << 14,
    TRANSLATION_SIZE_MAX = 1024,
    OPERATIONS_MAX = 4096,
    LOOK_AHEAD = 64, /* instructions */
    /* The first opcodes: */
    INTERPRETED_FRAMES = 2,
    SCRIPT_FRAMES = 4,
    NO_EXIT = -1,
};

/* A translation lists those frames and their values. It may repeat runs of an earlier one. */
struct translation {
    const char *operand_counts;
    struct cursor own, basis;
    u64 repeats;
    u64 behind; /* operations that `basis` has yet to pass */
};

struct operation {
    u8 opcode;
    u64 operands[3];
};

static u32 take_number(struct cursor *in, unsigned size)
{
    u32 value = 0;
    cursor_copy(in, &value, MIN(size, sizeof value));
    return value;
}

/* The table of safepoints follows the instructions. */
static s64 exit_of_call(struct reading *reading, const struct v8_code *code, u64 offset)
{
    u64 table = code->start + code->size;
    u32 header[SAFEPOINT_HEADER_SIZE / sizeof(u32)];
    memory_copy(&reading->memory, table, header, sizeof header);
    const u32 *fields = header + (v8_layout(reading)->version >= V8_VERSION(13, 0));
    u32 count = fields[0], registers_size = fields[1] >> 1 & 7;
    u32 pc_size = fields[1] >> 4 & 7, exit_size = fields[1] >> 7 & 7;
    struct buf rows = {0};
    if (fields[1] & 1 && count <= SAFEPOINTS_MAX)
        memory_append(&reading->memory, table + sizeof header,
                      (size_t)count * (2 * pc_size + exit_size + 1 + registers_size), &rows);
    s64 found = NO_EXIT;
    for (struct cursor in = cursor_of(rows.data, rows.size);
         cursor_left(&in) && found == NO_EXIT;) {
        u32 pc = take_number(&in, pc_size), exit = take_number(&in, exit_size);
        u32 trampoline = take_number(&in, pc_size);
        cursor_take(&in, 1 + registers_size);
        if (pc == offset || trampoline == offset + 1)
            found = (s64)exit - 1;
    }
    buf_free(&rows);
    return found;
}

/* Elsewhere, the next call or check stands in, if the code soon comes to one. */
static s64 exit_ahead(struct reading *reading, const struct v8_code *code, u64 data, u64 offset)
{
    u64 exits = v8_exits_start(reading, data);
    for (int i = 0; i < LOOK_AHEAD && offset < exits; i++) {
        u64 pc = code->start + offset;
        struct instruction instruction = v8_decode(reading, &pc);
        offset = pc - code->start;
        u64 target = offset + (u64)instruction.target;
        if (instruction.flow == FLOW_RETURN || instruction.flow == FLOW_END)
            break;
        s64 exit = instruction.flow == FLOW_CALL ? exit_of_call(reading, code, offset) : NO_EXIT;
        if (exit != NO_EXIT)
            return exit;
        if (instruction.flow != FLOW_BRANCH && instruction.flow != FLOW_JUMP)
            continue;
        exit = (s64)(target - exits) / EXIT_CODE_SIZE;
        if (target >= exits && target < code->size)
            return (u64)v8_exit_field(reading, data, exit, EXIT_OFFSET) == target ? exit : NO_EXIT;
        if (instruction.flow == FLOW_JUMP || instruction.target < 0)
            offset = target;
    }
    return NO_EXIT;
}

static struct operation take_operation(const char *operand_counts, struct cursor *in)
{
    struct operation operation = {.opcode = cursor_u8(in)};
    size_t count = operation.opcode < strlen(operand_counts)
                       ? (size_t)(operand_counts[operation.opcode] - '0')
                       : 0;
    for (size_t i = 0; i < count; i++) {
        u64 operand = cursor_uleb(in);
        if (i < COUNT_OF(operation.operands))
            operation.operands[i] = operand;
    }
    return operation;
}

/* The last opcode is a repeat with its length as an operand, and higher bytes are short repeats. */
static struct operation next_operation(struct translation *translation)
{
    const char *counts = translation->operand_counts;
    if (!translation->repeats) {
        struct operation operation = take_operation(counts, &translation->own);
        size_t opcodes = strlen(counts);
        if (operation.opcode < opcodes - 1) {
            translation->behind++;
            return operation;
        }
        translation->repeats =
            operation.opcode < opcodes ? operation.operands[0] : operation.opcode - opcodes;
        for (; translation->behind; translation->behind--)
            take_operation(counts, &translation->basis);
    }
    translation->repeats--;
    return take_operation(counts, &translation->basis);
}

static struct cursor read_part(struct reading *reading, u64 array, u64 from, u8 *room)
{
    u64 length = v8_length(reading, array);
    size_t size = from < length ? MIN(length - from, TRANSLATION_SIZE_MAX) : 0;
    bool read = memory_copy(&reading->memory,
                            v8_address(array, v8_const(reading, ARRAY_DATA)) + from, room, size);
    return cursor_of(room, read ? size : 0);
}

/* Outermost first. Signed operands have their sign in the lowest bit. */
static int read_frames(struct reading *reading, u64 data, s64 exit, u64 *shareds)
{
    u8 own[TRANSLATION_SIZE_MAX], basis[TRANSLATION_SIZE_MAX];
    u64 array = v8_element(reading, data, 0);
    u64 literals = v8_element(reading, data, v8_const(reading, DEOPT_LITERALS));
    u64 from = (u32)v8_exit_field(reading, data, exit, EXIT_TRANSLATION);
    struct translation translation = {.operand_counts = v8_layout(reading)->operand_counts,
                                      .own = read_part(reading, array, from, own)};
    if (!v8_is_byte_array(reading, array))
        return -1;
    struct operation begin = next_operation(&translation);
    translation.basis = read_part(reading, array, from - begin.operands[0], basis);
    int count = 0;
    for (u64 left = begin.operands[2] >> 1, steps = 0; left; steps++) {
        struct operation operation = next_operation(&translation);
        if (translation.own.bad || translation.basis.bad || steps == OPERATIONS_MAX ||
            count > INLINED_MAX)
            return -1;
        left -= operation.opcode < SCRIPT_FRAMES;
        if (operation.opcode < INTERPRETED_FRAMES)
            shareds[count++] = v8_element(reading, literals, (s64)(operation.operands[1] >> 1));
    }
    return count;
}

int v8_inlined_by_maglev(struct reading *reading, const struct v8_code *code, u64 data, u64 offset,
                         bool interrupted, u64 *shareds)
{
    if (!v8_layout(reading)->operand_counts)
        return -1;
    s64 exit = interrupted ? NO_EXIT : exit_of_call(reading, code, offset);
    if (exit == NO_EXIT)
        exit = exit_ahead(reading, code, data, offset);
    if (exit == NO_EXIT)
        return 0;
    u64 frames[INLINED_MAX + 1];
    int count = read_frames(reading, data, exit, frames);
    if (count < 1 || frames[0] != code->owner)
        return -1;
    for (int i = 1; i < count; i++)
        shareds[i - 1] = frames[count - i];
    return count - 1;
}
