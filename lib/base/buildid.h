/* The identity of a binary's contents. */
#pragma once

#include "base/base.h"

enum {
    BUILD_ID_MAX = 20, /* all that perf's records hold; a longer id is cut to this */
    BUILD_ID_HEX_SIZE = 2 * BUILD_ID_MAX + 1,
};

/* Size 0 means none. Unused bytes are zero, so the struct can be a hash key. */
struct build_id {
    u8 size;
    u8 bytes[BUILD_ID_MAX];
};

struct build_id build_id_of(const void *bytes, size_t size);
/* Old perf pads a short id with zeros and drops its size, so padding makes no difference. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
/* Returns `hex`. */
char *build_id_hex(const struct build_id *id, char hex[BUILD_ID_HEX_SIZE]);
