#include "runtime/dotnet/nettrace/blocks.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    TAG_BEGIN = 5,
    TAG_END = 6,
    TYPE_NAME_MAX = 256,
    TRACE_SIZE = 48,
    VERSION_KNOWN = 5,
    READ_SIZE = 64 * 1024,
};

static const char magic[] = "Nettrace";
static const char serializer[] = "\x14\0\0\0!FastSerialization.1";

static void drop_taken(struct blocks *blocks)
{
    struct buf *pending = &blocks->pending;
    if (!blocks->start)
        return;
    pending->size -= blocks->start;
    memmove(pending->data, pending->data + blocks->start, pending->size);
    blocks->start = 0;
}

ssize_t blocks_fill(struct blocks *blocks, int fd)
{
    drop_taken(blocks);
    ssize_t got = read(fd, buf_extend(&blocks->pending, READ_SIZE), READ_SIZE);
    blocks->pending.size -= READ_SIZE - (size_t)MAX(got, 0);
    return got;
}

void blocks_add(struct blocks *blocks, const void *data, size_t size)
{
    drop_taken(blocks);
    buf_add(&blocks->pending, data, size);
}

/* False only if bytes that have arrived differ. */
static bool expect(struct cursor *in, const void *bytes, size_t size)
{
    bool same = memcmp(in->at, bytes, MIN(size, cursor_left(in))) == 0;
    cursor_take(in, size);
    return same;
}

static bool expect_tag(struct cursor *in, u8 tag)
{
    return expect(in, &tag, 1);
}

static enum block_kind kind_of(struct cursor name)
{
    static const char *const names[] = {
        [BLOCK_TRACE] = "Trace",       [BLOCK_METADATA] = "MetadataBlock",
        [BLOCK_EVENTS] = "EventBlock", [BLOCK_SEQUENCE_POINT] = "SPBlock",
        [BLOCK_STACKS] = "StackBlock",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (cursor_left(&name) == strlen(names[i]) &&
            memcmp(name.at, names[i], strlen(names[i])) == 0)
            return (enum block_kind)i;
    return BLOCK_OTHER;
}

static int too_new(struct error *err)
{
    fail(err, ENOTSUP, "it is a nettrace of a version after %d", VERSION_KNOWN);
    error_fix(err, "open it with dotnet-trace or PerfView");
    return -ENOTSUP;
}

static int damaged(const struct blocks *blocks, struct error *err)
{
    return fail(err, EBADMSG, "it is damaged at byte %" PRIu64, blocks->offset);
}

/* With too few bytes it leaves `in` bad, and returns 0. */
static int take_object(const struct blocks *blocks, struct cursor *in, struct block *block,
                       struct error *err)
{
    static const u8 opening[] = {TAG_BEGIN, TAG_BEGIN, NETTRACE_END_TAG};
    if (!expect(in, opening, sizeof opening))
        return damaged(blocks, err);
    cursor_u32(in);
    u32 reader_version = cursor_u32(in), name_size = cursor_u32(in);
    if (name_size > TYPE_NAME_MAX)
        return damaged(blocks, err);
    block->kind = kind_of(cursor_slice(in, name_size));
    if (!expect_tag(in, TAG_END) || (!in->bad && (block->kind == BLOCK_TRACE) != !blocks->offset))
        return damaged(blocks, err);
    if (reader_version > VERSION_KNOWN)
        return too_new(err);

    u32 size = TRACE_SIZE;
    if (block->kind != BLOCK_TRACE) {
        size = cursor_u32(in);
        cursor_take(in, -(blocks->offset + (u64)(in->at - block->data)) % 4);
    }
    block->payload = cursor_slice(in, size);
    return size <= NETTRACE_BLOCK_MAX && expect_tag(in, TAG_END) ? 0 : damaged(blocks, err);
}

int blocks_next(struct blocks *blocks, struct block *block, struct error *err)
{
    if (blocks->ended || blocks->start == blocks->pending.size)
        return 0;
    *block = (struct block){.data = blocks->pending.data + blocks->start};
    struct cursor in = cursor_of(block->data, blocks->pending.size - blocks->start);
    if (!blocks->offset && !expect(&in, magic, sizeof magic - 1))
        return fail(err, EINVAL, "it is not a nettrace");
    if (!blocks->offset && !expect(&in, serializer, sizeof serializer - 1))
        return too_new(err);

    if (blocks->offset && *in.at == NETTRACE_END_TAG) {
        cursor_u8(&in);
        block->kind = BLOCK_END;
        block->payload = cursor_of(NULL, 0);
        blocks->ended = true;
    } else {
        int status = take_object(blocks, &in, block, err);
        if (status < 0 || in.bad)
            return status;
    }
    block->size = (size_t)(in.at - block->data);
    blocks->start += block->size;
    blocks->offset += block->size;
    return 1;
}

void blocks_free(struct blocks *blocks)
{
    buf_free(&blocks->pending);
    *blocks = (struct blocks){0};
}
