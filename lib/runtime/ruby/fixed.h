/* Offsets and flags that are the same in every Ruby that we read, as derive.sh makes sure. */
#pragma once

enum {
    CONTEXT_STACK = 0, /* of an execution context, which is a thread's or a fiber's */
    CONTEXT_WORDS = 8,
    CONTEXT_FRAME = 16,
    FRAME_PC = 0,
    FRAME_ISEQ = 16,
    FRAME_ENVIRONMENT = 32, /* points at the frame's flags */
    ENVIRONMENT_METHOD = -16,
    METHOD_ID = 24,
    BODY_CODE_WORDS = 4,
    LINE_ENTRY_SIZE = 12, /* it begins with the line */
    RANKS_PER_WORD = 9,   /* at the start of the index of those entries */
    RANK_BITS = 7,
    STRING_LENGTH = 16,
    STRING_POINTER = 24,
    ARRAY_LENGTH = 16,
    ARRAY_EMBEDDED = 16,
    ARRAY_POINTER = 32,

    TYPE_MASK = 0x1f,
    TYPE_STRING = 5,
    TYPE_ARRAY = 7,
    TYPE_INTERNAL = 0x1a,
    IS_FROZEN = 1 << 11,
    STRING_IS_APART = 1 << 13,
    ARRAY_IS_EMBEDDED = 1 << 13,
    ARRAY_LENGTH_SHIFT = 15, /* of an embedded one, within its flags */
    MAGIC_MASK = 0x7fff0001,
    MAGIC_C_FUNCTION = 0x55550001,
    MAGIC_DUMMY = 0x79990001,
    FRAME_FINISHES = 0x20, /* its VM loop returns with it */
    FRAME_IS_C = 0x80,
};
