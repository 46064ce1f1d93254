/* What a JVM tells us before and as it is woken: its counters, and its attach listener's reply. */
#include <stdlib.h>

#include "runtime/jvm/jvm.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct buf message = {0};
    bool accepted = hotspot_parse_reply(data, size, &message);
    if (accepted && (data[0] != '0' || (size > 1 && data[1] != '\n')))
        abort();
    /* The message goes to a terminal. */
    for (size_t i = 0; i < message.size; i++)
        if (message.data[i] < ' ' || message.data[i] > '~')
            abort();
    buf_free(&message);

    const struct buf counters = {.data = (u8 *)data, .size = size};
    const char *const names[] = {"java.rt.vmArgs", "sun.rt.jvmCapabilities"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = hotspot_counter(&counters, names[i]);
        if (value && (const u8 *)value + strlen(value) >= data + size)
            abort();
    }
    return 0;
}
