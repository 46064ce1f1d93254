/* What the parts of the V8 reader share.
 *
 * The heap is read after the sample, and a collection may have moved or freed anything meanwhile.
 * An object is therefore used only if its type is right. What is found at an address counts for the
 * sample only if the frame points at it in two ways, or if it was there both before and after the
 * sample, or if this process has not lately been seen to free code so soon. */
#pragma once

#include "runtime/node/read/layout.h"
#include "symbols/cfi/instruction.h"

enum {
    CODE_ALIGNMENT = 32,
    BUILTIN_NAME_SIZE = 128,
    WORD = sizeof(u64),
    INLINED_MAX = READING_FUNCTIONS_MAX - 1,
    EXIT_CODE_SIZE = 4,
    RECENT_BUILTINS = 256,
    KNOWN_MAPS = 64,
    KNOWN_SCRIPTS = 8,
    OBJECT_DATA = 8, /* the first field of an object */
};

/* The top byte of a key in the reading's cache. */
enum key {
    KEY_BUILTIN = 1,
    KEY_BUILTIN_COPY,
    KEY_BYTECODE,
    KEY_CODE,
    KEY_CODE_HINT,
    KEY_NO_CODE,
    KEY_FUNCTION,
    KEY_INLINED,
    KEY_LINES,
    KEY_LEAF_PATHS,
    KEY_LEAF_INLINED,
};

/* A row of V8's own table of builtins. */
struct builtin_row {
    u64 name;
    u32 kind;
    u64 data;
};

/* One process. */
struct v8 {
    struct {
        u64 map;
        int type;
    } maps[KNOWN_MAPS]; /* V8's own kinds of object have maps that never move */
    struct {
        u64 script;
        u64 seen;
    } scripts[KNOWN_SCRIPTS];             /* of recent functions, the latest first */
    u16 recent_builtins[RECENT_BUILTINS]; /* indexes, by a hash of the address */
    u64 next_search;                      /* of those scripts, for a bytecode's function */
    u64 walks;
    u64 first_walk; /* the time of its sample */
    bool has_history;
    u64 last_loss; /* when code was last found gone before its sample was read */
};

/* When one and the same thing was seen at an address. */
struct sighting {
    u64 stamp; /* tells it from whatever else is ever there */
    u64 first, last;
};

/* What a JavaScript frame holds; 0 where unknown. */
struct slots {
    u64 closure;
    u64 bytecode;
};

static inline struct v8 *v8_of(const struct reading *reading)
{
    return reading->state;
}

static inline const struct v8_layout *v8_layout(const struct reading *reading)
{
    return reading->layout;
}

static inline s32 v8_const(const struct reading *reading, enum v8_constant constant)
{
    return v8_layout(reading)->constants[constant];
}

static inline u64 v8_key(enum key key, u64 address)
{
    return (u64)key << 56 | address << 8 >> 8;
}

/* Samples fall on too many addresses to remember each. This gives the address's place in a table of
 * a fixed size, which other addresses share. */
static inline void *v8_leaf_slot(struct reading *reading, enum key key, u64 pc, size_t size)
{
    enum {
        BITS = 9
    };
    u8 *table = reading_recall(reading, v8_key(key, 0))
                    ?: reading_remember(reading, v8_key(key, 0), size << BITS);
    return table + (pc * GOLDEN_RATIO >> (64 - BITS)) * size;
}

/* objects.c. An object is its tagged pointer, and a type of -1 means that it is none. */

static inline u64 v8_address(u64 object, s64 offset)
{
    return object - 1 + (u64)offset;
}

static inline u64 v8_word(struct reading *reading, u64 object, s64 offset)
{
    return memory_u64(&reading->memory, v8_address(object, offset));
}

static inline u64 v8_field(struct reading *reading, u64 object, enum v8_constant field)
{
    return v8_word(reading, object, v8_const(reading, field));
}

static inline s32 v8_integer(u64 word)
{
    return (s32)(word >> 32);
}

int v8_type_of_map(struct reading *reading, u64 map);
int v8_type(struct reading *reading, u64 object);
bool v8_is(struct reading *reading, u64 object, enum v8_constant type);
bool v8_is_byte_array(struct reading *reading, u64 object);
u32 v8_length(struct reading *reading, u64 array);
/* 0 past the end. A weak reference is given as a strong one. */
u64 v8_element(struct reading *reading, u64 array, s64 index);

/* strings.c */

/* -1 unless it is a string. */
s64 v8_string_length(struct reading *reading, u64 string);
bool v8_string_read(struct reading *reading, u64 string, u32 from, u32 count, u16 *out);
/* As UTF-8, and cut if it is very long. False if it is a string that cannot be read. */
bool v8_string_append(struct reading *reading, u64 string, struct buf *out);

/* lines.c */

struct source_place {
    u32 line, column; /* from 0 */
};

bool v8_find_line(struct reading *reading, u64 script, u32 position, struct source_place *place);

/* functions.c. `shared` is a SharedFunctionInfo, and a function a made-up address or 0. */

u32 v8_script_id(struct reading *reading, u64 script);
/* 0 unless it is a function of a script. */
u64 v8_stamp_of(struct reading *reading, u64 shared);
/* Whether `eval` or `new Function` made its script. False if it is no function. */
bool v8_is_evaluated(struct reading *reading, u64 shared);
u64 v8_name_function(struct reading *reading, u64 shared);
/* The same through the cache. */
u64 v8_function(struct reading *reading, u64 shared);
/* What a closure, which may have moved since, says that its function is. */
u64 v8_shared_of(struct reading *reading, u64 closure);

/* trust.c */

void v8_sight(struct sighting *sighting, u64 stamp);
/* Whether it has to be looked at again for this sample. */
bool v8_is_stale(const struct reading *reading, const struct sighting *sighting);
bool v8_spans_sample(const struct reading *reading, const struct sighting *sighting);
/* Whether the frame's closure may vouch for what was first seen after the sample. Given time and
 * collections, another closure and its code come to lie at the same two addresses. */
bool v8_closure_confirms(struct reading *reading, const struct sighting *sighting, u64 shared);
void v8_count_walk(struct reading *reading);
bool v8_is_calm(const struct reading *reading);
/* What a frame needs is gone. `old` is the last that was seen of it, or NULL. */
void v8_note_loss(struct reading *reading, const struct sighting *old);

/* bytecode.c */

/* From what a function or its baseline code holds. */
u64 v8_bytecode_in(struct reading *reading, u64 data);
u64 v8_function_of_bytecode(struct reading *reading, struct slots slots);

/* builtins.c */

/* NULL unless the address is in one. */
const struct builtin *v8_builtin_at(struct reading *reading, const struct process *process, u64 pc);
u64 v8_builtin_function(struct reading *reading, const struct builtin *builtin);

/* code.c */

enum code_tier {
    TIER_OTHER, /* a regular expression, or a copy of the interpreter's entry */
    TIER_BASELINE,
    TIER_OPTIMISED,
};

struct v8_code {
    struct sighting seen;
    u64 start;
    u32 size;
    u8 tier;
    bool inlines;
    u64 object;   /* its Code */
    u64 owner;    /* a baseline function's bytecode, an optimised one's SharedFunctionInfo */
    u64 function; /* 0 until it is named */
};

/* What is there now. */
bool v8_read_code(struct reading *reading, u64 start, struct v8_code *code);
/* What was seen at `pc` nearest to the sample's time, or NULL. */
struct v8_code *v8_code_at(struct reading *reading, u64 pc);
u64 v8_deopt_data(struct reading *reading, const struct v8_code *code);

/* Optimised code ends with an exit for each place at which it can be given up. */
enum exit_field {
    EXIT_TRANSLATION = 1,
    EXIT_OFFSET, /* TurboFan's is the return address of a call, and Maglev's that of the exit */
    EXIT_FIELDS,
};

u64 v8_exits_start(struct reading *reading, u64 data);
s32 v8_exit_field(struct reading *reading, u64 data, s64 exit, enum exit_field field);

/* inlined.c */

/* Emits the functions that optimised code has inlined at `pc`. False if they are not known. */
bool v8_emit_inlined(struct reading *reading, const struct v8_code *code, u64 pc, bool interrupted);

/* maglev.c */

/* At most INLINED_MAX, innermost first. Returns their number, or -1. */
int v8_inlined_by_maglev(struct reading *reading, const struct v8_code *code, u64 data, u64 offset,
                         bool interrupted, u64 *shareds);

/* regexp.c */

u64 v8_regexp_function(struct reading *reading, struct v8_code *code, const struct cfi_stack *stack,
                       u64 fp);

/* leaf.c */

enum leaf_state {
    LEAF_FRAMED,
    LEAF_FRAMELESS,
    LEAF_LOST, /* frameless, and the return address was not found */
};

/* Moves `pc` past the instruction. */
struct instruction v8_decode(struct reading *reading, u64 *pc);
bool v8_follows_call(struct reading *reading, u64 pc);
/* Whether interrupted code has its own frame. If not, `caller` gets its caller's pc and stack
 * pointer. `code` is NULL for a builtin, and for code that was not found. */
enum leaf_state v8_examine_leaf(struct reading *reading, const struct walk_frame *frame,
                                const struct v8_code *code, struct cfi_frame *caller);
