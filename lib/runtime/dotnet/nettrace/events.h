/* The events in a nettrace's blocks, and the types that describe them. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"
#include "runtime/dotnet/nettrace/blocks.h"

#define RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"

/* The numbers are System.TypeCode's, with the format's additions and then ours. */
enum field_type {
    FIELD_OBJECT = 1,
    FIELD_BOOLEAN = 3,
    FIELD_CHAR,
    FIELD_S8,
    FIELD_U8,
    FIELD_S16,
    FIELD_U16,
    FIELD_S32,
    FIELD_U32,
    FIELD_S64,
    FIELD_U64,
    FIELD_FLOAT,
    FIELD_DOUBLE,
    FIELD_DECIMAL,
    FIELD_DATE,
    FIELD_GUID,
    FIELD_STRING,
    FIELD_ARRAY,
    FIELD_HEX32 = 0x100,
    FIELD_HEX64,
    FIELD_POINTER,
};

enum {
    FIELD_DEPTH_MAX = 16
};

/* A tree, laid out flat: an object's members, or an array's element, follow it. */
struct field {
    enum field_type type;
    const char *name; /* may be empty */
    size_t span;      /* this field and all those inside it */
};

struct event_type {
    const char *provider;
    const char *name; /* empty if neither the file nor we know it */
    u32 id;
    bool of_runtime;
    struct field *fields;
    size_t field_count;
    size_t field_capacity;
};

struct event {
    const struct event_type *type;
    u64 thread;
    u64 time; /* nanoseconds since the session began */
    struct cursor payload;
    u32 stack; /* its number in the blocks of stacks since the last sequence point */
};

/* Zero is empty. It owns the types and their strings. */
struct events {
    u32 pid; /* in the process's own namespace */
    u32 pointer_size;
    u64 wall_time; /* of the session's start, in nanoseconds since 1970 */
    u64 start_ticks;
    u64 ticks_per_second;
    u64 count;
    u64 lost; /* dropped by the runtime, when its buffer was full */
    u64 last_time;

    /* Those of the last block, in time order. They borrow its bytes. */
    struct event *batch;
    size_t batch_count;
    size_t batch_capacity;

    struct map types;     /* by their number in the file */
    struct map sequences; /* each thread's last number */
    struct intern strings;
};

/* Takes any block, and replaces `batch`. Returns 0 or a negative errno. */
int events_decode(struct events *events, const struct block *block, struct error *err);
void events_free(struct events *events);
