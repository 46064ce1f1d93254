/* Offsets and flags that are the same in every PHP that we read, as derive.sh makes sure. */
#pragma once

enum {
    MODULE_API = 4,
    TABLE_BUCKETS = 16,
    STRING_HASH = 8,
    STRING_LENGTH = 16,
    STRING_BYTES = 24,
    CLASS_NAME = 8,
    FUNCTION_NAME = 8,
    FUNCTION_SCOPE = 16,
    FRAME_FUNCTION = 24,
    FRAME_CALL_INFO = 40,
    FRAME_PREVIOUS = 48,

    TYPE_INTERNAL = 1,
    TYPE_USER = 2,
    TYPE_EVAL = 4,
    CALL_IS_TOP = 1 << 17,
    CALL_IS_GENERATOR = 1 << 24,
    FUNCTION_IS_TRAMPOLINE = 1 << 18,
};
