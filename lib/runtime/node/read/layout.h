/* What holds for every process that runs one build of V8. Private to this reader. */
#pragma once

#include "runtime/read/reader.h"

/* TYPE_ is an instance type, FRAME_ an offset from the frame pointer, DEOPT_ an index into an
 * optimised function's deoptimisation data. The other pairs of words are a class and the offset of
 * its field. A type that this version lacks is V8_ABSENT. */
enum v8_constant {
    TYPE_BYTECODE,
    TYPE_CODE,
    TYPE_DEBUG_INFO,
    TYPE_FIRST_NONSTRING,
    TYPE_FIXED_ARRAY,
    TYPE_INSTRUCTION_STREAM,
    TYPE_INTERPRETER_DATA,
    TYPE_MAP,
    TYPE_ODDBALL,
    TYPE_PROTECTED_ARRAY,
    TYPE_TRUSTED_ARRAY,
    TYPE_BYTE_ARRAY,
    TYPE_TRUSTED_BYTE_ARRAY,
    TYPE_REGEXP_DATA,
    TYPE_SCOPE_INFO,
    TYPE_SCRIPT,
    TYPE_SHARED,
    TYPE_SHARED_WRAPPER,
    TYPE_WEAK_ARRAY,

    MAP_TYPE,
    ARRAY_LENGTH,
    ARRAY_DATA,
    STRING_LENGTH,
    STRING_CHARS,
    CONS_FIRST,
    CONS_SECOND,
    SLICED_PARENT,
    SLICED_OFFSET,
    THIN_ACTUAL,
    EXTERNAL_RESOURCE,
    FUNCTION_SHARED,
    SHARED_SCOPE,
    SHARED_SCRIPT,
    SHARED_FLAGS,
    SCOPE_FIRST_VARIABLE,
    SCRIPT_SOURCE,
    SCRIPT_NAME,
    SCRIPT_LINE_ENDS,
    SCRIPT_EVAL_POSITION,
    REGEXP_SOURCE,

    CODE_HEADER_SIZE, /* before the instructions */
    CODE_START,
    CODE_SIZE,
    CODE_FLAGS,
    CODE_DEOPT_DATA,
    KIND_MASK,
    KIND_BASELINE,
    DEOPT_LITERALS,
    DEOPT_ID,
    DEOPT_SHARED,
    DEOPT_INLININGS,

    FRAME_CONTEXT,
    FRAME_FUNCTION,
    FRAME_BYTECODE,
    FRAME_TYPE_WASM,
    V8_CONSTANTS,
};

enum {
    V8_ABSENT = -2,
    BUILTINS_MAX = 4096,
};

#define V8_VERSION(major, minor) ((major)*100 + (minor))

/* A piece of the machine code that is built into V8. */
struct builtin {
    u32 offset; /* from the first */
    u16 id;
    bool is_handler; /* of a bytecode */
    bool is_interpreter;
};

struct v8_layout {
    unsigned version;
    const char *operand_counts; /* a digit for each opcode of a translation; NULL without Maglev */
    s32 constants[V8_CONSTANTS];

    u64 builtin_code;  /* from exports.base */
    u64 builtin_names; /* likewise */
    u32 builtin_size;
    u8 builtin_head[64]; /* by which a copy of them is known */
    bool has_symbols;    /* the program's own file names them */
    size_t builtin_count;
    struct builtin builtins[BUILTINS_MAX]; /* by offset */
};

int v8_learn(struct reading *reading, void **layout, struct error *err);
/* Fills in all that concerns builtins. */
int v8_find_builtins(struct reading *reading, struct v8_layout *layout, struct error *err);
