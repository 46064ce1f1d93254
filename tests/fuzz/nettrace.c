/* A nettrace that arrives in two pieces: cut it into blocks, print its events and sum them up. */
#include "runtime/dotnet/nettrace/print.h"
#include "runtime/dotnet/nettrace/summary.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

struct reading {
    struct blocks blocks;
    struct events events;
    struct summary summary;
    struct buf text;
};

static bool take(struct reading *reading, const u8 *data, size_t size)
{
    struct block block;
    struct error err;
    int status;
    blocks_add(&reading->blocks, data, size);
    while ((status = blocks_next(&reading->blocks, &block, &err)) > 0) {
        if (events_decode(&reading->events, &block, &err) < 0)
            return false;
        reading->text.size = 0;
        events_print(&reading->events, 1, &reading->text);
        summary_add(&reading->summary, &reading->events);
    }
    return status == 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct reading reading = {0};
    if (take(&reading, data, size / 2))
        take(&reading, data + size / 2, size - size / 2);
    summary_print(&reading.summary, &reading.events, 1, &reading.text);
    buf_free(&reading.text);
    summary_free(&reading.summary);
    events_free(&reading.events);
    blocks_free(&reading.blocks);
    return 0;
}
