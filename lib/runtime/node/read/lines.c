/* The line and column of a position in a script. V8 lists a script's lines only once it has needed
 * them, so they are counted in its source. */
#include "runtime/node/read/v8.h"

enum {
    STRIDE = 4096,
    SOURCE_MAX = 64 << 20,
};

/* Where every STRIDE'th character is, as far as the source has been read. */
struct line_index {
    u32 script_id;
    u32 length;
    u32 known;
    struct source_place marks[];
};

/* Moves `place` over `count` characters. */
static bool advance(struct reading *reading, u64 source, u32 length, u32 from, u32 count,
                    struct source_place *place)
{
    u16 text[STRIDE + 1];
    text[count] = 0;
    if (!v8_string_read(reading, source, from, MIN(count + 1, length - from), text))
        return false;
    for (u32 i = 0; i < count; i++) {
        bool ends = text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n') ||
                    text[i] == 0x2028 || text[i] == 0x2029;
        place->line += ends;
        place->column = ends ? 0 : place->column + 1;
    }
    return true;
}

static struct line_index *index_of(struct reading *reading, u64 script, u32 length)
{
    u32 id = v8_script_id(reading, script);
    struct line_index *index = reading_recall(reading, v8_key(KEY_LINES, script));
    if (index && index->script_id == id && index->length == length)
        return index;
    index = reading_remember(reading, v8_key(KEY_LINES, script),
                             sizeof *index + (length / STRIDE + 1) * sizeof *index->marks);
    *index = (struct line_index){id, length, 1};
    return index;
}

static bool find_mark(struct reading *reading, u64 script, u64 source, u32 length, u32 mark,
                      struct source_place *place)
{
    struct line_index *index = index_of(reading, script, length);
    u32 known = index->known;
    for (; known <= mark; known++) {
        index->marks[known] = index->marks[known - 1];
        if (!advance(reading, source, length, (known - 1) * STRIDE, STRIDE, &index->marks[known]))
            return false;
    }
    /* What was read counts only if the source stayed where it was. */
    if (known > index->known) {
        memory_drop_copies(&reading->memory);
        if (v8_field(reading, script, SCRIPT_SOURCE) != source)
            return false;
        index->known = known;
    }
    *place = index->marks[mark];
    return true;
}

bool v8_find_line(struct reading *reading, u64 script, u32 position, struct source_place *place)
{
    u64 source = v8_field(reading, script, SCRIPT_SOURCE);
    s64 length = v8_string_length(reading, source);
    u32 mark = position / STRIDE;
    *place = (struct source_place){0};
    if (length < position || length > SOURCE_MAX ||
        (mark && !find_mark(reading, script, source, (u32)length, mark, place)))
        return false;
    return advance(reading, source, (u32)length, mark * STRIDE, position % STRIDE, place);
}
