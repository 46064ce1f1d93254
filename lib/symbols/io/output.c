#include "symbols/io/output.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "symbols/io/packed.h"

enum {
    PAGE = 4096, /* what a file system charges by */
    LEVEL = 1,
};

static u64 round_up(u64 size, u64 unit)
{
    return size + -size % unit;
}

static void put(struct output *output, const void *data, size_t size, u64 offset)
{
    if (output->status < 0)
        return;
    output->written += size;
    if (output->shared_size) {
        u64 more = round_up(output->written, PAGE) - output->counted;
        output->counted += more;
        if (atomic_fetch_add(output->shared_size, more) + more > output->shared_limit ||
            output->counted > output->own_limit) {
            output->status = -EDQUOT;
            return;
        }
    }
    output->status =
        lseek(output->fd, (off_t)offset, SEEK_SET) < 0 ? -errno : write_all(output->fd, data, size);
}

static void append_packed(struct output *output, const void *data, size_t size)
{
    if (!output->written)
        put(output, PACKED_MAGIC, PACKED_MAGIC_SIZE, 0);
    put(output, data, size, output->written);
}

static struct packed_place *place_of(struct output *output, u64 block)
{
    size_t end = (block + 1) * sizeof(struct packed_place);
    if (output->places.size < end)
        buf_zeros(&output->places, end - output->places.size);
    return (struct packed_place *)output->places.data + block;
}

static void put_block(struct output *output, const struct buf *block, u64 offset)
{
    u8 packed[ZSTD_COMPRESSBOUND(PACKED_BLOCK_SIZE)];
    if (offset + block->size > UINT32_MAX) {
        output->status = -EFBIG;
        return;
    }
    if (!output->zstd && !(output->zstd = ZSTD_createCCtx())) {
        output->status = -ENOMEM;
        return;
    }
    size_t size =
        ZSTD_compressCCtx(output->zstd, packed, sizeof packed, block->data, block->size, LEVEL);
    if (ZSTD_isError(size)) {
        output->status = -ENOMEM;
        return;
    }
    append_packed(output, packed, size);
    *place_of(output, offset / PACKED_BLOCK_SIZE) =
        (struct packed_place){(u32)(output->written - size), (u32)size};
}

static void flush(struct output_run *run)
{
    struct output *output = run->output;
    if (!run->pending.size)
        return;
    if (!output->packed)
        put(output, run->pending.data, run->pending.size, run->start);
    else if (output->status == 0)
        put_block(output, &run->pending, run->start);
    run->start += run->pending.size;
    run->pending.size = 0;
    output->size = MAX(output->size, run->start);
}

struct output_run output_run_from(struct output *output, u64 offset)
{
    return (struct output_run){
        output, round_up(offset, output->packed ? PACKED_BLOCK_SIZE : 1), {0}};
}

void output_add(struct output_run *run, const void *data, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = MIN(size - done, PACKED_BLOCK_SIZE - run->pending.size);
        buf_add(&run->pending, (const u8 *)data + done, piece);
        if (run->pending.size == PACKED_BLOCK_SIZE)
            flush(run);
    }
}

void output_copy(struct output_run *run, struct window *from)
{
    for (u64 at = 0; at < from->size && run->output->status == 0;) {
        struct cursor in = window_at(from, at, 1);
        if (!cursor_left(&in))
            run->output->status = -ENODATA;
        output_add(run, in.at, cursor_left(&in));
        at += cursor_left(&in);
    }
    window_release(from);
}

void output_run_end(struct output_run *run)
{
    flush(run);
    buf_free(&run->pending);
}

int output_finish(struct output *output)
{
    if (output->packed && output->size && output->status == 0) {
        append_packed(output, output->places.data, output->places.size);
        struct packed_footer footer = {output->size, output->written - output->places.size};
        append_packed(output, &footer, sizeof footer);
    }
    ZSTD_freeCCtx(output->zstd);
    output->zstd = NULL;
    buf_free(&output->places);
    return output->status;
}
