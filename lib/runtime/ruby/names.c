/* Names instruction sequences by their label and path, and methods written in C by their ID. */
#include <xxhash.h>

#include "base/text.h"
#include "runtime/names/address.h"
#include "runtime/ruby/ruby.h"

enum {
    STRING_LENGTH_MAX = 4096,
    EMBEDDED_STRING_MASK = 0x1f,
    EMBEDDED_ARRAY_MASK = 0x7f,
    /* An ID below this is its own serial number. The later ones have theirs above four bits, and
     * begin past 2000. */
    OPERATOR_IDS = 256,
    ID_SCOPE_BITS = 4,
    IDS_PER_ARRAY = 512, /* each as its name and its symbol */
};

#define KEY_ID (1ULL << 56)

static bool has_type(u64 flags, u64 type)
{
    return (flags & TYPE_MASK) == type;
}

bool ruby_add_string(const struct ruby_layout *layout, struct memory *memory, u64 string,
                     struct buf *out)
{
    char text[STRING_LENGTH_MAX + 1];
    u64 flags = memory_u64(memory, string), length = memory_u64(memory, string + STRING_LENGTH);
    u64 bytes = string + layout->string_embedded;
    if (flags & STRING_IS_APART)
        bytes = memory_u64(memory, string + STRING_POINTER);
    else if (layout->string_length_shift)
        length = flags >> layout->string_length_shift & EMBEDDED_STRING_MASK;
    length = MIN(length, STRING_LENGTH_MAX);
    if (!has_type(flags, TYPE_STRING) || !(flags & IS_FROZEN) ||
        !memory_copy(memory, bytes, text, length))
        return false;
    text[length] = 0;
    text_clean(out, text);
    return true;
}

/* 0 if there is none. */
static u64 array_item(struct memory *memory, u64 array, u64 index)
{
    u64 flags = memory_u64(memory, array);
    if (!has_type(flags, TYPE_ARRAY))
        return 0;
    bool embedded = flags & ARRAY_IS_EMBEDDED;
    u64 length = embedded ? flags >> ARRAY_LENGTH_SHIFT & EMBEDDED_ARRAY_MASK
                          : memory_u64(memory, array + ARRAY_LENGTH);
    u64 items = embedded ? array + ARRAY_EMBEDDED : memory_u64(memory, array + ARRAY_POINTER);
    return index < length ? memory_u64(memory, items + 8 * index) : 0;
}

bool ruby_add_id(const struct ruby_layout *layout, struct memory *memory, u64 symbols, u64 id,
                 struct buf *out)
{
    u64 serial = id < OPERATOR_IDS ? id : id >> ID_SCOPE_BITS;
    u64 part = array_item(memory, symbols, serial / IDS_PER_ARRAY);
    u64 name = part ? array_item(memory, part, serial % IDS_PER_ARRAY * 2) : 0;
    return name && ruby_add_string(layout, memory, name, out);
}

/* The body of the frame's sequence, if that still lives and so keeps its strings; else 0. */
static u64 live_body(struct reading *reading, const u64 *words)
{
    const struct ruby_layout *layout = reading->layout;
    struct memory *memory = &reading->memory;
    u64 body = memory_u64(memory, words[RUBY_ISEQ] + layout->iseq_body);
    u64 label = memory_u64(memory, body + layout->body_label);
    bool is_same =
        has_type(memory_u64(memory, words[RUBY_ISEQ]), TYPE_INTERNAL) &&
        memory_u64(memory, body + layout->body_path) == words[RUBY_PATH] &&
        (label ^ memory_u64(memory, label + layout->string_embedded)) == words[RUBY_LABEL];
    return is_same ? body : 0;
}

static bool spell_iseq(struct reading *reading, const u64 *words, struct buf *out)
{
    const struct ruby_layout *layout = reading->layout;
    struct memory *memory = &reading->memory;
    u64 body = live_body(reading, words);
    buf_puts(out, RUBY_TAG);
    if (!body ||
        !ruby_add_string(layout, memory, memory_u64(memory, body + layout->body_label), out))
        return false;
    buf_u8(out, ':');
    /* The path comes with its real path, in an array, where the two differ. */
    u64 first = array_item(memory, words[RUBY_PATH], 0);
    if (!ruby_add_string(layout, memory, first ? first : words[RUBY_PATH], out))
        return false;
    memory_drop_copies(memory);
    return live_body(reading, words) == body;
}

static u64 recall(const struct reading *reading, u64 key)
{
    const u64 *known = reading_recall(reading, key);
    return known ? *known : 0;
}

static u64 remember(struct reading *reading, u64 key, u64 function)
{
    return *(u64 *)reading_remember(reading, key, sizeof function) = function;
}

/* One that cannot be named is left out: it has its native frames. */
static u64 c_method(struct reading *reading, u64 id)
{
    const struct ruby_layout *layout = reading->layout;
    u64 key = KEY_ID | (id & (KEY_ID - 1)), function = recall(reading, key);
    if (function || !layout->symbols)
        return function;
    struct buf name = {0};
    u64 symbols = memory_u64(&reading->memory, reading->exports.base + layout->symbols);
    if (ruby_add_id(layout, &reading->memory, symbols, id, &name)) {
        buf_puts(&name, " [ruby]");
        function = remember(reading, key, reading_function(reading, buf_cstr(&name)));
    }
    buf_free(&name);
    return function;
}

/* A `pc` of 0 stands for the function as a whole. */
static u64 key_of(const u64 *words, u64 pc)
{
    u64 identity[] = {words[RUBY_ISEQ], words[RUBY_LABEL], words[RUBY_PATH], pc};
    return XXH3_64bits(identity, sizeof identity) >> 8;
}

static u64 script_function(struct reading *reading, const u64 *words)
{
    u64 key = key_of(words, 0), function = recall(reading, key);
    struct buf name = {0};
    if (!function && spell_iseq(reading, words, &name))
        function =
            remember(reading, key,
                     made_up_at_line(reading_function_with_lines(reading, buf_cstr(&name)), 0));
    buf_free(&name);
    return function;
}

u64 ruby_function(struct reading *reading, const struct script_frame *frame, bool with_line)
{
    const u64 *words = frame->words;
    if ((words[RUBY_FLAGS] & MAGIC_MASK) == MAGIC_C_FUNCTION)
        return c_method(reading, words[RUBY_METHOD_ID]);
    if (!ruby_is_script(words[RUBY_FLAGS]))
        return 0;
    u64 pc = with_line ? words[RUBY_PC] : 0, key = key_of(words, pc),
        function = recall(reading, key);
    if (function)
        return function;
    if (!(function = script_function(reading, words)))
        return reading_function(reading, RUBY_TAG "[unknown]:");
    u64 body = pc ? live_body(reading, words) : 0;
    s32 line = body ? ruby_line(reading->layout, &reading->memory, body, pc) : 0;
    return line ? remember(reading, key, made_up_at_line(function, line)) : function;
}
