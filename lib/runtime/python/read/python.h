/* What the parts of the CPython reader share. */
#pragma once

#include "base/cursor.h"
#include "runtime/script/interpreter.h"

enum python_field {
    RUNTIME_INTERPRETERS,
    RUNTIME_LOCK, /* the GIL itself, before 3.12 */
    INTERPRETER_NEXT,
    INTERPRETER_THREADS,
    INTERPRETER_LOCK, /* a pointer to it, from 3.12 */
    THREAD_NEXT,
    THREAD_INTERPRETER,
    THREAD_ID,
    THREAD_FRAME,
    THREAD_CFRAME, /* in place of that, in 3.11 and 3.12 */
    CFRAME_FRAME,
    CFRAME_PREVIOUS,
    FRAME_PREVIOUS,
    FRAME_CODE,
    FRAME_INSTRUCTION,
    FRAME_ENTRY, /* a byte that is `entry_least` or more where the eval loop was entered */
    OBJECT_TYPE,
    TYPE_NAME,
    TYPE_FLAGS,
    TYPE_MEMBERS,
    CODE_FILE,
    CODE_NAME,
    CODE_QUALIFIED,
    CODE_FIRST_LINE,
    CODE_LINES,
    CODE_INSTRUCTIONS,
    TEXT_LENGTH,
    TEXT_STATE,
    TEXT_HASH,
    TEXT_ASCII, /* where the characters begin */
    TEXT_WIDE,
    BYTES_SIZE,
    BYTES_DATA,
    PYTHON_FIELDS,
};

struct python_layout {
    u8 minor;
    bool free_threaded;
    u16 at[PYTHON_FIELDS];
    u16 told_at[PYTHON_FIELDS]; /* where _Py_DebugOffsets gives the offset; or 0 */
    u16 told_free_threaded_at;
    u8 kind_bit, compact_bit, ascii_bit; /* in TEXT_STATE */
    u8 entry_least;
    u16 lock_size;
    /* Less exports.base: */
    u64 runtime;
    u64 code_type;
    u64 eval;
    u64 eval_size;
};

struct python_state {
    u64 test_values[2];
    u64 eval_frame_size; /* on the machine's stack, once it has been seen */
};

/* The words that are copied of a thread, and of a frame. */
enum {
    WORD_CFRAME = 1,
    WORD_INNERMOST,
    WORD_INTERPRETER,
    WORD_LOCK,
    PYTHON_THREAD_WORDS,
};
enum {
    WORD_PREVIOUS = 1,
    WORD_CODE,
    WORD_INSTRUCTION,
    WORD_ENTRY,
    WORD_FILE,
    WORD_NAME,
    WORD_NAME_HASH,
    PYTHON_FRAME_WORDS,
};

/* layout.c */
int python_learn(struct reading *reading, void **layout, struct error *err);
int python_attach(struct reading *reading, void **state, struct error *err);
void python_describe(struct reading *reading, struct script_table *table);

/* names.c: the made-up address of the frame's function, or 0 for one of the interpreter's own. */
u64 python_function(struct reading *reading, const struct script_frame *frame);

/* lines.c: 0 if it has none. */
s64 python_line(const struct python_layout *layout, const struct script_frame *frame,
                s32 first_line, struct cursor table);
