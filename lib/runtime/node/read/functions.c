/* Names a function as V8's own log does, less the mark of its tier. */
#include "runtime/node/read/v8.h"

#include <inttypes.h>

enum {
    DEBUG_INFO_SCRIPT = 24,
    /* From the field that is exported: */
    SHARED_NUMBER = 4, /* the function's among those of its script; the script itself is 0 */
    SCRIPT_LINE_OFFSET = WORD, /* from its name */
    SCRIPT_COLUMN_OFFSET = 2 * WORD,
    SCRIPT_ID = WORD,         /* from its line ends */
    SCRIPT_EVAL_FROM = -WORD, /* from its eval position */
};

/* A ScopeInfo is a row of words, and its flags say which of them it has. */
enum {
    SCOPE_LOCAL_COUNT = 2,
    SCOPE_FIXED_WORDS = 3,
    SCOPE_LISTED_NAMES_MAX = 75, /* with as many locals, their names are in one table */
    SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
    SCOPE_HAS_NAME = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
};

struct known_function {
    u64 stamp;
    u64 function;
};

static u64 script_of(struct reading *reading, u64 shared)
{
    if (!v8_is(reading, shared, TYPE_SHARED))
        return 0;
    u64 script = v8_field(reading, shared, SHARED_SCRIPT);
    if (v8_is(reading, script, TYPE_DEBUG_INFO))
        script = v8_word(reading, script, DEBUG_INFO_SCRIPT);
    return v8_is(reading, script, TYPE_SCRIPT) ? script : 0;
}

static u64 word_near(struct reading *reading, u64 object, enum v8_constant field, s64 distance)
{
    return v8_word(reading, object, v8_const(reading, field) + distance);
}

static u32 number_of(struct reading *reading, u64 shared)
{
    return (u32)word_near(reading, shared, SHARED_FLAGS, SHARED_NUMBER);
}

u32 v8_script_id(struct reading *reading, u64 script)
{
    return (u32)v8_integer(word_near(reading, script, SCRIPT_LINE_ENDS, SCRIPT_ID));
}

static void note_script(struct v8 *v8, u64 script, u64 time)
{
    size_t i = 0;
    while (i < KNOWN_SCRIPTS - 1 && v8->scripts[i].script != script)
        i++;
    memmove(v8->scripts + 1, v8->scripts, i * sizeof *v8->scripts);
    v8->scripts[0].script = script;
    v8->scripts[0].seen = time;
}

u64 v8_stamp_of(struct reading *reading, u64 shared)
{
    u64 script = script_of(reading, shared);
    if (!script)
        return 0;
    note_script(v8_of(reading), script, reading->time);
    return (u64)v8_script_id(reading, script) << 32 | (number_of(reading, shared) + 1);
}

u64 v8_shared_of(struct reading *reading, u64 closure)
{
    return closure % WORD == 1 ? v8_field(reading, closure, FUNCTION_SHARED) : 0;
}

static u64 scope_word(struct reading *reading, u64 scope, u64 index)
{
    return v8_word(reading, scope, (s64)(OBJECT_DATA + index * WORD));
}

/* A name that is not there is undefined, or the number 0. */
static bool add_name(struct reading *reading, u64 name, struct buf *out)
{
    if (v8_string_length(reading, name) >= 0)
        return v8_string_append(reading, name, out);
    return !name || v8_is(reading, name, TYPE_ODDBALL);
}

/* Appends the function's name, and finds where it begins in its script. */
static bool read_scope(struct reading *reading, u64 scope, struct buf *out, u32 *position)
{
    if (!v8_is(reading, scope, TYPE_SCOPE_INFO))
        return false;
    u64 word = scope_word(reading, scope, 0);
    u32 flags = (u32)word ?: (u32)v8_integer(word);
    u64 locals = (u32)v8_integer(scope_word(reading, scope, SCOPE_LOCAL_COUNT));
    u64 first = (u32)v8_const(reading, SCOPE_FIRST_VARIABLE);
    u64 index = first + (locals < SCOPE_LISTED_NAMES_MAX ? locals : 1) + locals +
                !!(flags & SCOPE_HAS_CLASS_VARIABLE);
    size_t before = out->size;
    if (flags & SCOPE_HAS_NAME) {
        if (!add_name(reading, scope_word(reading, scope, index), out))
            return false;
        index += 2;
    }
    if (flags & SCOPE_HAS_INFERRED_NAME) {
        if (out->size == before && !add_name(reading, scope_word(reading, scope, index), out))
            return false;
        index++;
    }
    index = first > SCOPE_FIXED_WORDS ? SCOPE_FIXED_WORDS : index;
    u64 start = scope_word(reading, scope, index), end = scope_word(reading, scope, index + 1);
    *position = (u32)MAX(v8_integer(start), 0);
    return !(u32)start && !(u32)end && v8_integer(start) <= v8_integer(end);
}

/* The function that evaluated it, the arguments that a module is wrapped in, or undefined. */
static u64 origin_of(struct reading *reading, u64 script)
{
    return word_near(reading, script, SCRIPT_EVAL_POSITION, SCRIPT_EVAL_FROM);
}

bool v8_is_evaluated(struct reading *reading, u64 shared)
{
    u64 script = script_of(reading, shared);
    return script && v8_is(reading, origin_of(reading, script), TYPE_SHARED);
}

static const char *tag_of(struct reading *reading, u64 shared, u64 script)
{
    if (number_of(reading, shared))
        return v8_layout(reading)->version < V8_VERSION(10, 3) ? "LazyCompile:" : "JS:";
    return v8_is(reading, origin_of(reading, script), TYPE_ODDBALL) ? "Script:" : "Eval:";
}

static bool spell(struct reading *reading, u64 shared, struct buf *out)
{
    u64 script = script_of(reading, shared);
    u32 position = 0;
    struct source_place place;
    if (!script)
        return false;
    buf_puts(out, tag_of(reading, shared, script));
    if (number_of(reading, shared) &&
        !read_scope(reading, v8_field(reading, shared, SHARED_SCOPE), out, &position))
        return false;
    buf_u8(out, ' ');
    if (!add_name(reading, v8_field(reading, script, SCRIPT_NAME), out) ||
        !v8_find_line(reading, script, position, &place))
        return false;
    s64 line = v8_integer(word_near(reading, script, SCRIPT_NAME, SCRIPT_LINE_OFFSET));
    s64 column = v8_integer(word_near(reading, script, SCRIPT_NAME, SCRIPT_COLUMN_OFFSET));
    buf_printf(out, ":%" PRId64, line + place.line + 1);
    if (v8_layout(reading)->version >= V8_VERSION(11, 0))
        buf_printf(out, ":%" PRId64, (place.line ? 0 : column) + place.column + 1);
    return true;
}

u64 v8_name_function(struct reading *reading, u64 shared)
{
    /* A string that moves while it is being read comes out differently the second time. */
    struct buf name = {0}, again = {0};
    u64 stamp = v8_stamp_of(reading, shared);
    bool named = spell(reading, shared, &name);
    memory_drop_copies(&reading->memory);
    named = named && spell(reading, shared, &again) && v8_stamp_of(reading, shared) == stamp &&
            strcmp(buf_cstr(&name), buf_cstr(&again)) == 0;
    u64 function = named ? reading_function(reading, buf_cstr(&name)) : 0;
    buf_free(&name);
    buf_free(&again);
    return function;
}

u64 v8_function(struct reading *reading, u64 shared)
{
    u64 stamp = v8_stamp_of(reading, shared);
    struct known_function *known = reading_recall(reading, v8_key(KEY_FUNCTION, shared));
    if (known && known->stamp == stamp)
        return known->function;
    u64 function = stamp ? v8_name_function(reading, shared) : 0;
    if (function) {
        known = reading_remember(reading, v8_key(KEY_FUNCTION, shared), sizeof *known);
        *known = (struct known_function){stamp, function};
    }
    return function;
}
