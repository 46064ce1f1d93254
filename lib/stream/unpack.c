#include "stream/unpack.h"

#include <errno.h>
#include <zstd.h>

enum {
    STEP = 128 << 10
};

void unpack_feed(struct unpacker *unpacker, const struct record *record)
{
    struct cursor body = record_body(record);
    if (record->type == RECORD_COMPRESSED2)
        body = cursor_slice(&body, cursor_u64(&body));
    unpacker->packed = body;
    unpacker->has_more = true;
}

static int unpack_more(struct unpacker *unpacker, struct error *err)
{
    if (!unpacker->zstd && !(unpacker->zstd = ZSTD_createDCtx()))
        return fail(err, ENOMEM, "there is no memory to unpack it");
    ZSTD_inBuffer in = {unpacker->packed.at, cursor_left(&unpacker->packed), 0};
    ZSTD_outBuffer out = {window_room(&unpacker->window, STEP), STEP, 0};
    size_t result = ZSTD_decompressStream(unpacker->zstd, &out, &in);
    if (ZSTD_isError(result))
        return fail(err, EBADMSG, "a compressed record is damaged: %s", ZSTD_getErrorName(result));
    cursor_take(&unpacker->packed, in.pos);
    unpacker->window.bytes.size += out.pos;
    unpacker->has_more = in.pos < in.size || out.pos == out.size;
    return 0;
}

int unpack_next(struct unpacker *unpacker, struct record *record, struct error *err)
{
    while (!window_take_record(&unpacker->window, record)) {
        if (!record->size || unpacker->packed.bad)
            return fail(err, EBADMSG, "a compressed record is damaged");
        if (!unpacker->has_more)
            return 0;
        int status = unpack_more(unpacker, err);
        if (status < 0)
            return status;
    }
    return 1;
}

void unpack_free(struct unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->zstd);
    buf_free(&unpacker->window.bytes);
}
