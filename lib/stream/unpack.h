/* Inside perfio: the records within COMPRESSED and COMPRESSED2 records. Together these hold one
 * zstd stream, so an inner record may span several. Zero is empty. */
#pragma once

#include "stream/input.h"

struct unpacker {
    struct ZSTD_DCtx_s *zstd;
    struct cursor packed; /* borrowed from the last record fed */
    bool has_more;
    struct window window;
};

/* The record's bytes must stay until unpack_next returns 0. */
void unpack_feed(struct unpacker *unpacker, const struct record *record);
/* 1 with a record, 0 when it needs feeding, or a negative errno. */
int unpack_next(struct unpacker *unpacker, struct record *record, struct error *err);
void unpack_free(struct unpacker *unpacker);
