/* Finds the compiled code that an address is in, by searching backwards for its header. */
#include "runtime/node/read/v8.h"

enum {
    PAGE = 4096,
    CODE_SIZE_MAX = 2 << 20,
    HINT_SHIFT = 9,
    MISS_SHIFT = 16,
    /* In deoptimisation data, from the list of inlinings: */
    EXITS_START = 1,
    FIRST_EXIT = 4,
};

#define MISS_MEMORY NS_PER_SECOND

static u64 unwrap_shared(struct reading *reading, u64 object)
{
    return v8_is(reading, object, TYPE_SHARED_WRAPPER) ? v8_word(reading, object, OBJECT_DATA)
                                                       : object;
}

u64 v8_deopt_data(struct reading *reading, const struct v8_code *code)
{
    u64 data = v8_field(reading, code->object, CODE_DEOPT_DATA);
    return v8_is(reading, data, TYPE_FIXED_ARRAY) || v8_is(reading, data, TYPE_TRUSTED_ARRAY) ||
                   v8_is(reading, data, TYPE_PROTECTED_ARRAY)
               ? data
               : 0;
}

u64 v8_exits_start(struct reading *reading, u64 data)
{
    s64 index = (s64)v8_const(reading, DEOPT_INLININGS) + EXITS_START;
    return (u64)MAX(v8_integer(v8_element(reading, data, index)), 0);
}

s32 v8_exit_field(struct reading *reading, u64 data, s64 exit, enum exit_field field)
{
    s64 first = (s64)v8_const(reading, DEOPT_INLININGS) + FIRST_EXIT;
    return v8_integer(v8_element(reading, data, first + exit * EXIT_FIELDS + field));
}

/* From Node 20 the instructions are an object of their own, which points at their Code. */
static bool has_streams(const struct reading *reading)
{
    return v8_const(reading, TYPE_INSTRUCTION_STREAM) != V8_ABSENT;
}

static u64 code_object(struct reading *reading, u64 start)
{
    u64 object = start - (u64)v8_const(reading, CODE_HEADER_SIZE) + 1;
    if (has_streams(reading)) {
        if (!v8_is(reading, object, TYPE_INSTRUCTION_STREAM))
            return 0;
        object = v8_word(reading, object, OBJECT_DATA);
        if (v8_field(reading, object, CODE_START) != start)
            return 0;
    }
    return v8_is(reading, object, TYPE_CODE) ? object : 0;
}

static bool read_optimised(struct reading *reading, struct v8_code *code)
{
    u64 data = v8_deopt_data(reading, code);
    if (!data)
        return false;
    code->owner =
        unwrap_shared(reading, v8_element(reading, data, v8_const(reading, DEOPT_SHARED)));
    code->inlines =
        v8_length(reading, v8_element(reading, data, v8_const(reading, DEOPT_INLININGS)));
    code->seen.stamp = v8_element(reading, data, v8_const(reading, DEOPT_ID)) | code->size;
    return true;
}

bool v8_read_code(struct reading *reading, u64 start, struct v8_code *code)
{
    u64 object = code_object(reading, start);
    if (!object)
        return false;
    s32 kind = (s32)v8_field(reading, object, CODE_FLAGS) & v8_const(reading, KIND_MASK);
    s32 baseline = v8_const(reading, KIND_BASELINE);
    *code = (struct v8_code){
        .start = start,
        .size = (u32)v8_field(reading, object, CODE_SIZE),
        .tier = kind > baseline    ? TIER_OPTIMISED
                : kind == baseline ? TIER_BASELINE
                                   : TIER_OTHER,
        .object = object,
    };
    if (code->tier == TIER_OPTIMISED)
        return read_optimised(reading, code);
    if (code->tier == TIER_BASELINE)
        code->owner = v8_bytecode_in(reading, object);
    code->seen.stamp = (code->owner ?: object) ^ (u64)code->size << 48;
    return true;
}

static bool search(struct reading *reading, u64 pc, struct v8_code *code)
{
    u64 header_size = (u64)v8_const(reading, CODE_HEADER_SIZE);
    u64 header = pc - pc % CODE_ALIGNMENT - header_size, page = 1;
    int type = v8_const(reading, has_streams(reading) ? TYPE_INSTRUCTION_STREAM : TYPE_CODE);
    u64 words[PAGE / WORD];
    for (; pc - header < CODE_SIZE_MAX; header -= CODE_ALIGNMENT) {
        if (page != header - header % PAGE) {
            page = header - header % PAGE;
            if (!memory_copy_now(&reading->memory, page, words, PAGE))
                break;
        }
        if (v8_type_of_map(reading, words[header % PAGE / WORD]) == type &&
            v8_read_code(reading, header + header_size, code))
            return pc - code->start < code->size;
    }
    return false;
}

static struct v8_code *keep(struct reading *reading, const struct v8_code *now)
{
    struct v8_code *code = reading_recall(reading, v8_key(KEY_CODE, now->start));
    if (!code || code->seen.stamp != now->seen.stamp || code->tier != now->tier) {
        if (code)
            v8_note_loss(reading, &code->seen);
        code = reading_remember(reading, v8_key(KEY_CODE, now->start), sizeof *code);
        *code = *now;
        code->seen.stamp = ~now->seen.stamp;
    }
    /* These may have moved. */
    code->object = now->object;
    code->owner = code->tier == TIER_OTHER ? code->owner : now->owner;
    v8_sight(&code->seen, now->seen.stamp);
    return code;
}

static struct v8_code *find(struct reading *reading, u64 pc)
{
    struct v8_code now;
    u64 key = v8_key(KEY_NO_CODE, pc >> MISS_SHIFT), fetches = reading->memory.fetches;
    u64 *missed = reading_recall(reading, key);
    if (missed && reading->time < *missed + MISS_MEMORY)
        return NULL;
    if (search(reading, pc, &now))
        return keep(reading, &now);
    /* A long search in vain is in code of another kind, and is not repeated at once. */
    if (reading->memory.fetches - fetches > (1 << MISS_SHIFT) / PAGE)
        *(u64 *)reading_remember(reading, key, sizeof *missed) = reading->time;
    return NULL;
}

struct v8_code *v8_code_at(struct reading *reading, u64 pc)
{
    /* Where the last two pieces of code that were found near there begin. */
    u64 key = v8_key(KEY_CODE_HINT, pc >> HINT_SHIFT);
    u64 *hints = reading_recall(reading, key) ?: reading_remember(reading, key, 2 * sizeof *hints);
    for (int i = 0; i < 2; i++) {
        struct v8_code *code = reading_recall(reading, v8_key(KEY_CODE, hints[i])), now;
        if (!code || pc - code->start >= code->size)
            continue;
        if (!v8_is_stale(reading, &code->seen))
            return code;
        /* The header of dead code may outlast the rest of it. */
        if (!v8_is_calm(reading))
            break;
        if (v8_read_code(reading, code->start, &now) && pc - now.start < now.size)
            return keep(reading, &now);
        v8_note_loss(reading, &code->seen);
        hints[i] = 0;
    }
    struct v8_code *code = find(reading, pc);
    if (code && hints[0] != code->start) {
        hints[1] = hints[0];
        hints[0] = code->start;
    }
    return code;
}
