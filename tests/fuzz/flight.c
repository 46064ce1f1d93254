/* A chunk of a flight recording, and then its first half again as a later part. */
#include "runtime/jvm/flight/chunk.h"
#include "sink.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    u64 sum = 0;
    struct allocation_sink sink = hashing_sink(&sum);
    struct chunk chunk = {.sink = &sink};
    if (!chunk_parse_header(data, size, &chunk.header))
        return 0;
    if (chunk_read(&chunk, data + CHUNK_HEADER_SIZE, size - CHUNK_HEADER_SIZE))
        chunk_read(&chunk, data + CHUNK_HEADER_SIZE, (size - CHUNK_HEADER_SIZE) / 2);
    chunk_free(&chunk);
    return 0;
}
