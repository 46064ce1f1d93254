#include "base/buildid.h"

#include <stdio.h>
#include <string.h>

struct build_id build_id_of(const void *bytes, size_t size)
{
    struct build_id id = {.size = (u8)MIN(size, BUILD_ID_MAX)};
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return !a->size == !b->size && memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}

char *build_id_hex(const struct build_id *id, char hex[BUILD_ID_HEX_SIZE])
{
    hex[0] = '\0';
    for (size_t i = 0; i < id->size; i++)
        snprintf(hex + 2 * i, 3, "%02x", id->bytes[i]);
    return hex;
}
