#include "symbols/io/contents.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "symbols/io/packed.h"

enum {
    BLOCKS_HELD = 4
};

struct held_block {
    u64 number;
    u64 used_at; /* 0 while it holds nothing */
    u8 bytes[PACKED_BLOCK_SIZE];
};

struct unpacker {
    u64 places_offset;
    ZSTD_DCtx *zstd;
    u64 uses;
    struct held_block blocks[BLOCKS_HELD];
};

static void open_packed(struct contents *contents)
{
    char magic[PACKED_MAGIC_SIZE];
    struct packed_footer footer;
    if (contents->size < sizeof magic + sizeof footer ||
        !contents_read(contents, magic, sizeof magic, 0) ||
        memcmp(magic, PACKED_MAGIC, sizeof magic) != 0 ||
        !contents_read(contents, &footer, sizeof footer, contents->size - sizeof footer) ||
        footer.unpacked_size > UINT32_MAX || footer.places_offset > contents->size)
        return;
    contents->size = footer.unpacked_size;
    contents->unpacker = xcalloc(1, sizeof *contents->unpacker);
    contents->unpacker->places_offset = footer.places_offset;
}

bool contents_open(struct contents *contents, int fd)
{
    struct stat status;
    *contents = (struct contents){.fd = fd};
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        contents_close(contents);
        return false;
    }
    contents->size = (u64)status.st_size;
    open_packed(contents);
    return true;
}

struct contents contents_of(void *bytes, size_t size)
{
    return (struct contents){.fd = -1, .bytes = bytes, .size = size};
}

bool contents_spare_descriptor(struct contents *contents)
{
    struct rlimit files;
    if (contents->fd < 0 || contents->unpacker || getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        (rlim_t)contents->fd < files.rlim_cur / 2)
        return false;
    void *bytes = mmap(NULL, contents->size, PROT_READ, MAP_PRIVATE, contents->fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    close(contents->fd);
    *contents = (struct contents){.fd = -1, .bytes = bytes, .size = contents->size, .mapped = true};
    return true;
}

void contents_close(struct contents *contents)
{
    if (contents->fd >= 0)
        close(contents->fd);
    if (contents->unpacker)
        ZSTD_freeDCtx(contents->unpacker->zstd);
    free(contents->unpacker);
    if (contents->mapped)
        munmap(contents->bytes, contents->size);
    else
        free(contents->bytes);
    *contents = (struct contents){.fd = -1};
}

static bool unpack_block(struct contents *contents, u64 number, u8 out[PACKED_BLOCK_SIZE])
{
    struct unpacker *unpacker = contents->unpacker;
    struct packed_place place;
    u8 packed[ZSTD_COMPRESSBOUND(PACKED_BLOCK_SIZE)];
    u64 at = unpacker->places_offset + number * sizeof place;
    if (pread_all(contents->fd, &place, sizeof place, at) < 0 || place.size > sizeof packed ||
        pread_all(contents->fd, packed, place.size, place.offset) < 0)
        return false;
    if (!unpacker->zstd && !(unpacker->zstd = ZSTD_createDCtx()))
        return false;
    size_t size = ZSTD_decompressDCtx(unpacker->zstd, out, PACKED_BLOCK_SIZE, packed, place.size);
    if (ZSTD_isError(size))
        return false;
    memset(out + size, 0, PACKED_BLOCK_SIZE - size);
    return true;
}

static const u8 *block_at(struct contents *contents, u64 number)
{
    struct unpacker *unpacker = contents->unpacker;
    struct held_block *oldest = unpacker->blocks;
    for (struct held_block *block = oldest; block < unpacker->blocks + BLOCKS_HELD; block++) {
        if (block->used_at && block->number == number) {
            block->used_at = ++unpacker->uses;
            return block->bytes;
        }
        if (block->used_at < oldest->used_at)
            oldest = block;
    }
    oldest->number = number;
    oldest->used_at = unpack_block(contents, number, oldest->bytes) ? ++unpacker->uses : 0;
    return oldest->used_at ? oldest->bytes : NULL;
}

bool contents_read(struct contents *contents, void *out, size_t size, u64 offset)
{
    if (offset > contents->size || size > contents->size - offset)
        return false;
    if (contents->bytes) {
        memcpy(out, contents->bytes + offset, size);
        return true;
    }
    if (!contents->unpacker)
        return pread_all(contents->fd, out, size, offset) == 0;
    for (size_t done = 0, piece; done < size; done += piece) {
        size_t skip = (offset + done) % PACKED_BLOCK_SIZE;
        const u8 *block = block_at(contents, (offset + done) / PACKED_BLOCK_SIZE);
        if (!block)
            return false;
        piece = MIN(size - done, PACKED_BLOCK_SIZE - skip);
        memcpy((u8 *)out + done, block + skip, piece);
    }
    return true;
}

struct window window_of(struct contents *contents, u64 start, u64 size, size_t stride)
{
    if (start > contents->size || size > contents->size - start)
        return (struct window){0};
    return (struct window){.contents = contents, .start = start, .size = size, .stride = stride};
}

struct cursor window_at(struct window *window, u64 offset, size_t least)
{
    if (offset >= window->size)
        return cursor_of(NULL, 0);
    u64 left = window->size - offset, skip = offset - window->held_at;
    if (window->contents->bytes)
        return cursor_of(window->contents->bytes + window->start + offset, left);
    if (skip >= window->held.size || window->held.size - skip < MIN(least, left)) {
        size_t size = MIN(MAX(least, window->stride), left);
        window->held.size = skip = 0;
        window->held_at = offset;
        u8 *room = buf_extend(&window->held, size);
        if (!contents_read(window->contents, room, size, window->start + offset))
            window->held.size = 0;
    }
    return cursor_of(window->held.data + skip, window->held.size - skip);
}

const char *window_string(struct window *window, u64 offset, size_t most)
{
    for (size_t least = 1;;) {
        struct cursor in = window_at(window, offset, least);
        size_t had = MIN(cursor_left(&in), most);
        in = cursor_slice(&in, had);
        const char *text = cursor_string(&in);
        if (text || had < least || had == most)
            return text;
        least = MIN(2 * had, most);
    }
}

void window_release(struct window *window)
{
    buf_free(&window->held);
}
