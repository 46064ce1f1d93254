/* The functions that optimised code has inlined at an address. Its table of source positions gives
 * the innermost, and each of those has the position of its own call. */
#include "base/cursor.h"
#include "runtime/node/read/v8.h"

enum {
    TABLE_SIZE_MAX = 256 << 10,
    CODE_POSITIONS = WORD, /* from its deoptimisation data */
    INLINING_SHIFT = 31,   /* in a source position, which holds one more than the index */
};

struct inlining {
    u64 position; /* of the call */
    s32 literal;  /* the index of its function, or -1 for the optimised function itself */
};

struct inlined {
    u64 stamp;
    size_t count;
    u64 functions[];
};

static s64 signed_of(u64 zigzag)
{
    return (s64)(zigzag >> 1 ^ -(zigzag & 1));
}

/* Each entry is a step in the code, with flags in its low bits, and a step in the source. */
static bool position_at(struct reading *reading, const struct v8_code *code, u64 table, u64 offset,
                        u64 *position)
{
    u32 size = v8_length(reading, table);
    struct buf bytes = {0};
    bool read = v8_is_byte_array(reading, table) && size <= TABLE_SIZE_MAX &&
                memory_append(&reading->memory, v8_address(table, v8_const(reading, ARRAY_DATA)),
                              size, &bytes);
    struct cursor in = cursor_of(bytes.data, read ? bytes.size : 0);
    unsigned flag_bits = v8_layout(reading)->version < V8_VERSION(14, 0) ? 1 : 2;
    u64 at = 0, source = 0;
    *position = 0;
    while (cursor_left(&in)) {
        at += cursor_uleb(&in) >> flag_bits;
        source += (u64)signed_of(cursor_uleb(&in));
        if (at <= offset)
            *position = source;
    }
    buf_free(&bytes);
    return read && !in.bad && at <= code->size;
}

/* A call from code that has been given up returns to an exit at its end, which has no position.
 * Finds where the call would have returned. */
static bool undo_exit(struct reading *reading, const struct v8_code *code, u64 data, u64 *offset)
{
    u64 exits = v8_exits_start(reading, data);
    if (!exits || *offset < exits)
        return true;
    *offset =
        (u32)v8_exit_field(reading, data, (s64)(*offset - exits) / EXIT_CODE_SIZE, EXIT_OFFSET);
    return *offset < exits && v8_follows_call(reading, code->start + *offset);
}

static int inlined_at(struct reading *reading, const struct v8_code *code, u64 data, u64 position,
                      u64 *shareds)
{
    u64 list = v8_element(reading, data, v8_const(reading, DEOPT_INLININGS));
    u64 literals = v8_element(reading, data, v8_const(reading, DEOPT_LITERALS));
    int count = 0;
    for (u16 number; (number = (u16)(position >> INLINING_SHIFT)); count++) {
        struct inlining inlining;
        u64 place = (number - 1U) * sizeof inlining;
        if (count == INLINED_MAX || !v8_is_byte_array(reading, list) ||
            place >= v8_length(reading, list))
            return -1;
        memory_copy(&reading->memory, v8_address(list, v8_const(reading, ARRAY_DATA)) + place,
                    &inlining, sizeof inlining);
        shareds[count] =
            inlining.literal == -1 ? code->owner : v8_element(reading, literals, inlining.literal);
        position = inlining.position;
    }
    return count;
}

/* Innermost first. Returns their number, or -1. */
static int read_inlined(struct reading *reading, const struct v8_code *known, u64 offset,
                        bool interrupted, u64 *functions)
{
    struct v8_code code;
    if (!v8_read_code(reading, known->start, &code) || code.seen.stamp != known->seen.stamp)
        return -1;
    u64 position, shareds[INLINED_MAX], data = v8_deopt_data(reading, &code);
    u64 table =
        v8_word(reading, code.object, (s64)v8_const(reading, CODE_DEOPT_DATA) + CODE_POSITIONS);
    int count = -1;
    if (!v8_length(reading, table))
        count = v8_inlined_by_maglev(reading, &code, data, offset, interrupted, shareds);
    else if ((interrupted || undo_exit(reading, &code, data, &offset)) &&
             position_at(reading, &code, table, offset - !interrupted, &position))
        count = inlined_at(reading, &code, data, position, shareds);
    for (int i = 0; i < count; i++)
        if (!(functions[i] = v8_function(reading, shareds[i])))
            return -1;
    return count;
}

static int read_at_leaf(struct reading *reading, const struct v8_code *code, u64 pc, u64 *functions)
{
    struct {
        u64 pc, stamp;
        u64 functions[3];
        int count;
    } *known = v8_leaf_slot(reading, KEY_LEAF_INLINED, pc, sizeof *known);
    if (known->pc == pc && known->stamp == code->seen.stamp) {
        memcpy(functions, known->functions, sizeof known->functions);
        return known->count;
    }
    int count = read_inlined(reading, code, pc - code->start, true, functions);
    if (count >= 0 && count <= (int)COUNT_OF(known->functions)) {
        known->pc = pc;
        known->stamp = code->seen.stamp;
        known->count = count;
        memcpy(known->functions, functions, (size_t)count * sizeof *functions);
    }
    return count;
}

static int read_at_return(struct reading *reading, const struct v8_code *code, u64 pc,
                          u64 *functions)
{
    struct inlined *known = reading_recall(reading, v8_key(KEY_INLINED, pc));
    if (known && known->stamp == code->seen.stamp) {
        memcpy(functions, known->functions, known->count * sizeof *functions);
        return (int)known->count;
    }
    int count = read_inlined(reading, code, pc - code->start, false, functions);
    if (count >= 0) {
        size_t size = (size_t)count * sizeof *functions;
        known = reading_remember(reading, v8_key(KEY_INLINED, pc), sizeof *known + size);
        *known = (struct inlined){code->seen.stamp, (size_t)count};
        memcpy(known->functions, functions, size);
    }
    return count;
}

bool v8_emit_inlined(struct reading *reading, const struct v8_code *code, u64 pc, bool interrupted)
{
    if (!code->inlines)
        return true;
    u64 functions[INLINED_MAX];
    int count = (interrupted ? read_at_leaf : read_at_return)(reading, code, pc, functions);
    for (int i = 0; i < count; i++)
        reading_emit(reading, functions[i]);
    return count >= 0;
}
