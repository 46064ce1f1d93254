/* The allocation samples and the stacks of a nettrace that arrives in two pieces. */
#include "runtime/dotnet/nettrace/allocations.h"
#include "sink.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    u64 sum = 0;
    struct allocation_sink sink = hashing_sink(&sum);
    struct allocation_stream stream = {.sink = &sink};
    blocks_add(&stream.trace.blocks, data, size / 2);
    if (allocation_stream_read(&stream, NULL) == 0) {
        blocks_add(&stream.trace.blocks, data + size / 2, size - size / 2);
        allocation_stream_read(&stream, NULL);
    }
    allocation_stream_free(&stream);
    return 0;
}
