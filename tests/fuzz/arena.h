/* The memory of a made-up process. Its includer first defines where that lies, as BASE and SIZE. */
#pragma once

#include <errno.h>

#include "base/base.h"

static u8 arena[SIZE];

static u64 put_at(u64 address, const void *data, size_t size)
{
    memcpy(arena + (address - BASE), data, size);
    return address;
}

#define PUT_AT(address, ...) put_at(address, (u64[]){__VA_ARGS__}, sizeof(u64[]){__VA_ARGS__})

static int fetch(void *source, u64 address, void *out, size_t size)
{
    (void)source;
    if (address - BASE > SIZE || size > SIZE - (address - BASE))
        return -EFAULT;
    memcpy(out, arena + (address - BASE), size);
    return 0;
}
