#include "runtime/read/memory.h"

#include <errno.h>

#define ADDRESS_LIMIT (1ULL << 57)

void memory_drop_copies(struct memory *memory)
{
    memset(memory->tags, 0, sizeof memory->tags);
}

void memory_refresh(struct memory *memory)
{
    memory_drop_copies(memory);
    memory->bad = false;
    memory->fetches = 0;
}

bool memory_copy_now(struct memory *memory, u64 address, void *out, size_t size)
{
    if (!memory->gone && memory->fetches < MEMORY_FETCHES_MAX && address < ADDRESS_LIMIT &&
        size < ADDRESS_LIMIT) {
        memory->fetches++;
        int status = size ? memory->fetch(memory->source, address, out, size) : 0;
        if (status == 0)
            return true;
        memory->gone = status == -ESRCH;
    }
    memset(out, 0, size);
    memory->bad = true;
    return false;
}

/* A block lies within one page, so it can be read if any of its bytes can. */
static const u8 *block_at(struct memory *memory, u64 start)
{
    for (size_t i = 0; i < MEMORY_BLOCKS; i++)
        if (memory->tags[i] == start + 1)
            return memory->blocks[i];
    size_t i = memory->next_block++ % MEMORY_BLOCKS;
    bool read = memory_copy_now(memory, start, memory->blocks[i], MEMORY_BLOCK_SIZE);
    memory->tags[i] = read ? start + 1 : 0;
    return read ? memory->blocks[i] : NULL;
}

bool memory_copy(struct memory *memory, u64 address, void *out, size_t size)
{
    if (size > MEMORY_BLOCK_SIZE)
        return memory_copy_now(memory, address, out, size);
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % MEMORY_BLOCK_SIZE;
        size_t part = MIN(size - done, MEMORY_BLOCK_SIZE - offset);
        const u8 *block = block_at(memory, address + done - offset);
        if (!block) {
            memset(out, 0, size);
            return false;
        }
        memcpy((u8 *)out + done, block + offset, part);
        done += part;
    }
    return true;
}

bool memory_append(struct memory *memory, u64 address, size_t size, struct buf *out)
{
    return memory_copy(memory, address, buf_extend(out, size), size);
}

bool memory_string(struct memory *memory, u64 address, char *out, size_t capacity)
{
    for (size_t done = 0; done < capacity;) {
        size_t part =
            MIN(capacity - done, MEMORY_BLOCK_SIZE - (address + done) % MEMORY_BLOCK_SIZE);
        if (!memory_copy(memory, address + done, out + done, part))
            break;
        if (memchr(out + done, 0, part))
            return true;
        done += part;
    }
    out[0] = 0;
    return false;
}
