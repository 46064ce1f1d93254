/* What the parts of PHP's reader share. */
#pragma once

#include "runtime/php/fixed.h"
#include "runtime/script/loops.h"

#define PHP_TAG "php::"

enum php_variable {
    PHP_EXCEPTION_CLASS, /* these two stay as they are once PHP has started */
    PHP_CLOSURE_CLASS,
    PHP_GLOBALS,
    PHP_MODULES,
    PHP_VARIABLES
};

struct php_place {
    u64 offset;
    bool is_pointer; /* to the variable, and not the variable itself */
};

struct php_layout {
    /* From layouts.inc: */
    u8 minor;
    u32 api;
    u16 functions; /* of the executor's globals */
    u16 innermost;
    u16 file; /* of a function */
    u16 generator_frame;
    u16 generator_delegate;
    u16 generator_placeholder;

    /* Less exports.base: */
    struct php_place places[PHP_VARIABLES];
    struct script_code code;
};

struct php_state {
    u64 addresses[PHP_VARIABLES];
    u64 classes[2];
    s32 runner; /* the thread that was last seen to run PHP, or 0 */
    s32 thread; /* of this walk */
    s32 process;
};

enum php_thread_word {
    PHP_INNERMOST = 1,
    PHP_THREAD_WORDS
};

/* Each name is a string, and then its hash. */
enum php_frame_word {
    PHP_PREVIOUS = 1,
    PHP_CALL_INFO,
    PHP_FUNCTION,
    PHP_KIND, /* its type in the lowest byte, and its flags in the upper half */
    PHP_NAME,
    PHP_NAME_HASH,
    PHP_SCOPE,
    PHP_CLASS,
    PHP_CLASS_HASH,
    PHP_FILE,
    PHP_FILE_HASH,
    PHP_FRAME_WORDS
};

extern const struct runtime_reader php_reader;

int php_learn(struct reading *reading, void **learnt, struct error *err);
int php_attach(struct reading *reading, void **attached, struct error *err);
void php_describe(struct reading *reading, struct script_table *table);

/* Appends a string's text up to its first NUL. False unless it is the text that has this hash. */
bool php_add_string(struct memory *memory, u64 string, u64 hash, struct buf *out);
/* The made-up address of the frame's function, or 0 for a frame of the engine's own. */
u64 php_function(struct reading *reading, const struct script_frame *frame);
