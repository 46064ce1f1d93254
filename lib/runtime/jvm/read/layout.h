/* Where HotSpot keeps what a walk needs, from the tables that it exports for debuggers. */
#pragma once

#include "runtime/read/reader.h"

enum {
    JDK_OLDEST = 8,
    JDK_NEWEST = 25,
};

enum jvm_member {
    /* Static fields. */
    VM_MAJOR_VERSION,
    CODE_CACHE_HEAP,
    CODE_CACHE_HEAPS,
    INTERPRETER_CODE,
    CALL_STUB_RETURN,
    COLLECTED_HEAP,
    PERF_MEMORY,
    FLAGS,
    FLAG_COUNT,
    /* Fields of objects. */
    ARRAY_LENGTH,
    ARRAY_DATA,
    HEAP_MEMORY,
    HEAP_SEGMENT_MAP,
    HEAP_SEGMENT_SHIFT,
    SPACE_START,
    SPACE_END,
    BLOCK_USED,
    QUEUE_BUFFER,
    QUEUE_SIZE,
    TOTAL_COLLECTIONS,
    FLAG_NAME,
    FLAG_VALUE,
    BLOB_NAME,
    BLOB_SIZE,
    BLOB_CODE,
    BLOB_DATA,
    BLOB_FRAME_COMPLETE,
    BLOB_FRAME_SIZE,
    BLOB_MUTABLE_DATA,
    BLOB_RELOCATION_SIZE,
    NMETHOD_METHOD,
    NMETHOD_COMPILE_ID,
    NMETHOD_VERIFIED_ENTRY,
    NMETHOD_STUBS,
    NMETHOD_DEOPT_HANDLER,
    NMETHOD_DEOPT_MH_HANDLER,
    NMETHOD_ORIGINAL_PC,
    NMETHOD_IMMUTABLE_DATA,
    NMETHOD_METADATA,
    NMETHOD_SCOPES,
    NMETHOD_PCS,
    NMETHOD_DEPENDENCIES,
    PC_OFFSET,
    PC_SCOPE,
    METHOD_CONST,
    CONST_POOL,
    CONST_NAME,
    CONST_SIGNATURE,
    POOL_HOLDER,
    POOL_CACHE,
    POOL_LENGTH,
    CLASS_NAME,
    SYMBOL_LENGTH,
    SYMBOL_BODY,
    /* Sizes of types. */
    SIZE_OF_BLOCK,
    SIZE_OF_PC,
    SIZE_OF_POOL,
    SIZE_OF_FLAG,
    JVM_MEMBER_COUNT,
};

struct jvm_layout {
    int version; /* of the JDK */
    struct jvm_field {
        bool present;
        bool is_unsigned;
        u8 size;
        u64 offset; /* in its object, or from the binary's base; for a type, its size */
    } fields[JVM_MEMBER_COUNT];
};

/* A reader's `learn`. */
int jvm_learn(struct reading *reading, void **layout, struct error *err);

static inline const struct jvm_field *jvm_field(const struct reading *reading,
                                                enum jvm_member member)
{
    return &((const struct jvm_layout *)reading->layout)->fields[member];
}

static inline int jvm_version(const struct reading *reading)
{
    return ((const struct jvm_layout *)reading->layout)->version;
}

/* An object's field, whatever its width; 0 if this JDK has none such. */
u64 jvm_get(struct reading *reading, u64 object, enum jvm_member member);
/* The same for a place, which some JDKs keep as an address and others as an offset from `base`. */
u64 jvm_get_place(struct reading *reading, u64 object, enum jvm_member member, u64 base);

static inline u64 jvm_get_static(struct reading *reading, enum jvm_member member)
{
    return jvm_get(reading, reading->exports.base, member);
}
