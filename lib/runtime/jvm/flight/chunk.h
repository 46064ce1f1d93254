/* The allocation samples in one chunk of a flight recording, which is read as it grows.
 *
 * A chunk is a header and then events. Some of those declare types, and some hold the constants,
 * such as stacks and methods, that others refer to by key. The JVM adds a part each second, and
 * then moves the end that its header gives. */
#pragma once

#include "runtime/allocations/sink.h"
#include "runtime/jvm/flight/types.h"

enum {
    CHUNK_HEADER_SIZE = 68,
};

struct chunk_header {
    u64 size; /* so far, with the header */
    u64 start_wall_ns;
    u64 start_ticks;
    u64 ticks_per_second;
    bool is_finished;
};

/* False if it is not one that we know, or is being rewritten. */
bool chunk_parse_header(const void *data, size_t size, struct chunk_header *header);

enum chunk_pool {
    POOL_OF_STACKS,
    POOL_OF_METHODS,
    POOL_OF_CLASSES,
    POOL_OF_SYMBOLS,
    POOL_OF_THREADS,
    CHUNK_POOLS,
};

/* Zero but for the first two fields, to begin. It owns the rest. */
struct chunk {
    struct chunk_header header;
    /* Only `take` and `make_up` are used. Times are on the wall clock, and bytes are all
     * that the thread has allocated since its last sample, however long ago that was. */
    const struct allocation_sink *sink;
    struct flight_types types;
    const struct flight_type *pool_types[CHUNK_POOLS];
    struct map pools[CHUNK_POOLS]; /* by key: where the value lies in `constants` */
    struct buf constants;
    struct map addresses; /* by a method's key */
};

/* Takes the next part, of whole events. False if it is damaged, or too large to keep. */
bool chunk_read(struct chunk *chunk, const void *data, size_t size);
void chunk_free(struct chunk *chunk);
