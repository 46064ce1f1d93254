/* Names code objects as Python's own perf map does: "py::QUALIFIED NAME:FILE". */
#include <xxhash.h>

#include "base/text.h"
#include "runtime/names/address.h"
#include "runtime/python/read/python.h"

enum {
    TEXT_LENGTH_MAX = 1024,
    LINE_TABLE_MAX = 16384,
    TYPE_IS_TEXT = 1 << 28, /* Py_TPFLAGS_UNICODE_SUBCLASS, of the stable ABI */
};

#define UNNAMED "py::[unknown]:"
/* From 3.13, a frame of the interpreter's own that stands above a real __init__. */
#define SHIM "py::__init__:__init__"

struct known_code {
    u64 function;
    s32 first_line;
    u32 table_size;
    u8 table[];
};

static void add_character(struct buf *out, u32 code)
{
    /* A file's name that was not UTF-8 has its bytes as lone surrogates. */
    if (code >= 0xdc80 && code <= 0xdcff)
        buf_u8(out, (u8)code);
    else
        utf8_add(out, code < ' ' || code >= UTF8_INVALID ? '?' : code);
}

static bool add_text(struct reading *reading, u64 text, struct buf *out)
{
    const struct python_layout *layout = reading->layout;
    const u16 *at = layout->at;
    struct memory *memory = &reading->memory;
    u64 type = memory_u64(memory, text + at[OBJECT_TYPE]);
    u64 length = MIN(memory_u64(memory, text + at[TEXT_LENGTH]), TEXT_LENGTH_MAX);
    u32 state = memory_u32(memory, text + at[TEXT_STATE]), width = state >> layout->kind_bit & 7;
    if (!(memory_u64(memory, type + at[TYPE_FLAGS]) & TYPE_IS_TEXT) ||
        (width != 1 && width != 2 && width != 4))
        return false;
    u64 data = text + at[state >> layout->ascii_bit & 1 ? TEXT_ASCII : TEXT_WIDE];
    if (!(state >> layout->compact_bit & 1))
        data = memory_u64(memory, text + at[TEXT_WIDE]);
    for (u64 i = 0; i < length; i++) {
        u32 code = 0;
        memory_copy(memory, data + i * width, &code, width);
        add_character(out, code);
    }
    return !memory->bad;
}

/* Whether the code object is still the one that the frame ran. */
static bool is_same_code(struct reading *reading, const struct script_frame *frame)
{
    const u16 *at = ((const struct python_layout *)reading->layout)->at;
    struct memory *memory = &reading->memory;
    u64 code = frame->words[WORD_CODE], type = memory_u64(memory, code + at[OBJECT_TYPE]);
    char type_name[sizeof "code"];
    memory_string(memory, memory_u64(memory, type + at[TYPE_NAME]), type_name, sizeof type_name);
    return strcmp(type_name, "code") == 0 &&
           memory_u64(memory, code + at[CODE_FILE]) == frame->words[WORD_FILE] &&
           memory_u64(memory, memory_u64(memory, code + at[CODE_NAME]) + at[TEXT_HASH]) ==
               frame->words[WORD_NAME_HASH];
}

static void read_line_table(struct reading *reading, u64 code, struct buf *out)
{
    const u16 *at = ((const struct python_layout *)reading->layout)->at;
    struct memory *memory = &reading->memory;
    u64 table = memory_u64(memory, code + at[CODE_LINES]);
    u64 size = memory_u64(memory, table + at[BYTES_SIZE]);
    memory_append(memory, table + at[BYTES_DATA], MIN(size, LINE_TABLE_MAX), out);
}

/* NULL if it is gone. */
static const struct known_code *read_code(struct reading *reading, const struct script_frame *frame,
                                          u64 key)
{
    const u16 *at = ((const struct python_layout *)reading->layout)->at;
    struct memory *memory = &reading->memory;
    u64 code = frame->words[WORD_CODE];
    memory->bad = false;
    if (!is_same_code(reading, frame))
        return NULL;
    struct buf name = {0}, lines = {0};
    s32 first_line = memory_s32(memory, code + at[CODE_FIRST_LINE]);
    read_line_table(reading, code, &lines);
    buf_puts(&name, "py::");
    bool read = add_text(reading, memory_u64(memory, code + at[CODE_QUALIFIED]), &name);
    buf_u8(&name, ':');
    read = read && add_text(reading, frame->words[WORD_FILE], &name);
    memory_drop_copies(memory);
    struct known_code *known = NULL;
    if (read && is_same_code(reading, frame)) {
        known = reading_remember(reading, key, sizeof *known + lines.size);
        if (strcmp(buf_cstr(&name), SHIM) != 0)
            known->function = reading_function_with_lines(reading, buf_cstr(&name));
        known->first_line = first_line;
        known->table_size = (u32)lines.size;
        memcpy(known->table, lines.data, lines.size);
    }
    buf_free(&name);
    buf_free(&lines);
    return known;
}

u64 python_function(struct reading *reading, const struct script_frame *frame)
{
    u64 identity[] = {frame->words[WORD_CODE], frame->words[WORD_FILE],
                      frame->words[WORD_NAME_HASH]};
    u64 key = XXH3_64bits(identity, sizeof identity) >> 8;
    const struct known_code *known = reading_recall(reading, key);
    if (!known && !(known = read_code(reading, frame, key)))
        return reading_function(reading, UNNAMED);
    if (!known->function)
        return 0;
    struct cursor table = cursor_of(known->table, known->table_size);
    /* Past the end of a table that was cut, 3.9's format would give its last line. */
    bool trusted = known->table_size < LINE_TABLE_MAX;
    return made_up_at_line(known->function,
                           trusted ? python_line(reading->layout, frame, known->first_line, table)
                                   : 0);
}
