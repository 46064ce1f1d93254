/* A perf map. */
#include "follow.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    if (!is_dump(data, size))
        follow(data, size);
    return 0;
}
