/* Names a compiled regular expression. Its code does not point at its source, but its callers have
 * the RegExp on the stack, and the data of that points at both. */
#include "runtime/node/read/v8.h"

enum {
    STACK_WORDS = 96,
    REGEXP_DATA = -WORD, /* from its source */
    DATA_WORDS = 8,
    DATA_SOURCE = 16,
    DATA_FLAGS = 24,
    ARRAY_SOURCE = 24, /* before Node 24, the data is a plain array */
};

/* 0 unless it is the data of this code. */
static u64 source_in(struct reading *reading, u64 data, const struct v8_code *code)
{
    bool is_array = v8_is(reading, data, TYPE_FIXED_ARRAY);
    if (!is_array && !v8_is(reading, data, TYPE_REGEXP_DATA))
        return 0;
    for (s64 i = 1; i <= DATA_WORDS; i++) {
        u64 word = v8_word(reading, data, i * WORD);
        /* It may be in a wrapper. */
        if (word == code->object ||
            (word % WORD == 1 && v8_word(reading, word, OBJECT_DATA) == code->object))
            return v8_word(reading, data, is_array ? ARRAY_SOURCE : DATA_SOURCE);
    }
    return 0;
}

static bool spell(struct reading *reading, u64 data, u64 source, struct buf *name)
{
    static const char by_bit[] = "gimyusldv";
    unsigned version = v8_layout(reading)->version;
    if (version < V8_VERSION(13, 0)) {
        buf_puts(name, "RegExp:");
        return v8_string_append(reading, source, name);
    }
    buf_printf(name, "RegExp.%c src: '", version <= V8_VERSION(14, 1) ? '>' : '<');
    bool read = v8_string_append(reading, source, name);
    buf_puts(name, "' flags: '");
    u32 flags = (u32)v8_integer(v8_word(reading, data, DATA_FLAGS));
    for (const char *letter = "dgilmsuvy"; *letter; letter++)
        if (flags >> (strchr(by_bit, *letter) - by_bit) & 1)
            buf_u8(name, (u8)*letter);
    buf_u8(name, '\'');
    return read;
}

static u64 name_by(struct reading *reading, u64 data, struct v8_code *code)
{
    u64 source = source_in(reading, data, code);
    if (v8_string_length(reading, source) < 0)
        return 0;
    struct buf name = {0};
    bool read = spell(reading, data, source, &name);
    memory_drop_copies(&reading->memory);
    read = read && source_in(reading, data, code) == source;
    code->owner = read ? data : 0;
    code->function = read ? reading_function(reading, buf_cstr(&name)) : 0;
    buf_free(&name);
    return code->function;
}

u64 v8_regexp_function(struct reading *reading, struct v8_code *code, const struct cfi_stack *stack,
                       u64 fp)
{
    if (code->function && v8_is_calm(reading) && v8_spans_sample(reading, &code->seen))
        return code->function;
    s64 offset = (s64)v8_const(reading, REGEXP_SOURCE) + REGEXP_DATA;
    for (u64 i = 0, word; i < STACK_WORDS && cfi_read(stack, fp + i * WORD, &word); i++)
        if (word % WORD == 1 && (name_by(reading, word, code) ||
                                 name_by(reading, v8_word(reading, word, offset), code)))
            return code->function;
    return 0;
}
