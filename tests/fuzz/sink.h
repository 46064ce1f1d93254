/* A sink of allocations that reads all that it is given, for the sanitizers to see. */
#pragma once

#include <xxhash.h>

#include "runtime/allocations/sink.h"

static inline u64 hash_name(void *context, const char *name)
{
    (void)context;
    return XXH64(name, strlen(name), 0) | 1;
}

static inline void hash_allocation(void *context, const struct allocation *allocation)
{
    *(u64 *)context += hash_name(NULL, allocation->type ? allocation->type : "") +
                       XXH64(allocation->callers, allocation->depth * sizeof(u64), 0);
}

static inline void count_lost(void *context, u64 count)
{
    *(u64 *)context += count;
}

static inline struct allocation_sink hashing_sink(void *sum)
{
    static const atomic_uint rate = 100;
    return (struct allocation_sink){hash_allocation, hash_name, count_lost, .context = sum,
                                    .rate = &rate};
}
