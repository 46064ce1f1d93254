/* What the parts of HotSpot's reader share. Whatever they return is in the reading's cache, and
 * lasts until it is next asked for, or to the end of the walk. */
#pragma once

#include "runtime/jvm/read/layout.h"
#include "runtime/jvm/read/reclaim.h"

enum {
    CODE_HEAPS_MAX = 8,
    INLINING_MAX = READING_FUNCTIONS_MAX,
};

/* The top byte of a cache key; the rest is an address. */
#define KEY_METHOD (1ULL << 56)
#define KEY_BLOB (2ULL << 56)
#define KEY_RETURN (3ULL << 56)
#define KEY_INTERRUPTED (4ULL << 56)
#define KEY_LIMIT (1ULL << 56)

/* A reading's state. */
struct jvm {
    struct code_heap {
        u64 start;
        u64 end;
        u64 segment_map;
        unsigned segment_shift;
    } heaps[CODE_HEAPS_MAX];
    size_t heap_count;
    u64 interpreter_start;
    u64 interpreter_end;
    u64 call_stub_return;    /* where Java returns to the JVM's own code */
    bool describes_every_pc; /* -XX:+DebugNonSafepoints */
    struct reclaims reclaims;
    u64 java_callee_pc; /* in this walk, the address that the last Java frame returns to */
};

static inline struct jvm *jvm_of(const struct reading *reading)
{
    return reading->state;
}

static inline bool jvm_interprets(const struct jvm *jvm, u64 pc)
{
    return pc >= jvm->interpreter_start && pc < jvm->interpreter_end;
}

/* methods.c */

struct method {
    struct lifetime lifetime;
    u64 function;
    u64 pool_cache; /* which its interpreted frames hold too */
};

/* The Method that was at `address` at the sample's time; NULL if none was, or we cannot be sure. */
const struct method *jvm_method(struct reading *reading, u64 address);

/* blobs.c */

enum blob_kind {
    BLOB_COMPILED,
    BLOB_NATIVE,   /* the wrapper of a JNI method, or a linker of method handles */
    BLOB_ADAPTER,  /* between the interpreter's way of calling and compiled code's */
    BLOB_DISPATCH, /* it finds a virtual method and jumps there, and has no frame */
    BLOB_STUB,
};

/* One allocation in the code cache. */
struct blob {
    struct lifetime lifetime;
    u64 start;
    u64 identity; /* no blob that comes to this address later has the same */
    u64 read_at;
    u64 function; /* unless it is a method's */
    enum blob_kind kind;
    u32 frame_size; /* in bytes, with the return address */
};

const struct code_heap *jvm_heap_of(const struct jvm *jvm, u64 pc);
/* The start of the blob that holds `pc` now, or 0. */
u64 jvm_blob_start(struct reading *reading, u64 pc);
bool jvm_blob_name(struct reading *reading, u64 start, char *name, size_t capacity);
/* The blob that was at `start` at the sample's time; NULL if none was, or we cannot be sure. */
const struct blob *jvm_blob(struct reading *reading, u64 start);
/* Whether it is there still, so that what was just read inside it was its own. */
bool jvm_blob_remains(struct reading *reading, const struct blob *blob);

/* A copy of some of a blob's machine code. */
struct code {
    const struct cfi_arch *arch;
    u64 start;
    struct buf bytes;
};

/* scopes.c */

/* The Methods at a pc of compiled code. */
struct scopes {
    bool at_safepoint; /* the JVM describes this very pc */
    size_t count;
    u64 methods[INLINING_MAX]; /* the outermost first */
};

/* Where the JVM does not say which inlined method holds `pc`, only those that are sure to be around
 * it are given. `code`, which may be NULL, shows more of them. */
bool jvm_scopes(struct reading *reading, u64 blob, u64 pc, bool interrupted,
                const struct code *code, struct scopes *scopes);

/* shapes.c */

/* Where a frame keeps its caller's registers. */
struct shape {
    bool known;
    bool from_fp;  /* the caller's stack pointer is the frame pointer, or else the stack pointer, */
    s32 size;      /* plus this */
    s32 fp_at;     /* from the caller's stack pointer; 0 while it is in its register */
    s32 return_at; /* the same */
};

struct instruction code_decode(const struct code *code, u64 *pc);
/* Of code that has just been called. */
struct shape shape_of_none(const struct cfi_arch *arch);
/* Of a frame that is all there. */
struct shape shape_of_whole(const struct blob *blob);
/* Of a method's frame at a pc that is no safepoint, or a stub's at any. */
struct shape shape_from_code(struct reading *reading, const struct blob *blob,
                             const struct code *code, u64 pc, bool interrupted);

/* places.c */

/* All that a walk needs to know of a pc in a blob. */
struct place {
    u64 blob;
    u64 identity;
    struct shape shape;
    u8 kind;           /* its blob's */
    bool follows_call; /* so it could be a return address */
    bool is_named;     /* if not, `functions` are only the outer ones, or none */
    u8 function_count;
    bool deoptimized;   /* the true return address is in the frame, */
    s32 original_pc_at; /* this far above its stack pointer */
    u64 functions[];    /* the outermost first */
};

/* NULL if no blob held `pc` at the sample's time, or we cannot be sure. */
const struct place *jvm_place(struct reading *reading, const struct cfi_arch *arch, u64 pc,
                              bool interrupted);

/* frames.c */

enum hook_result jvm_step(struct reading *reading, struct walk_frame *frame);
enum hook_result jvm_follow(struct reading *reading, struct walk_frame *frame);
