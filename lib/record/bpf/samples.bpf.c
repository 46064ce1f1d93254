/* Runs as a perf event overflows. It writes the thread's script frames to the event's own ring,
 * where the kernel then puts the sample right behind them. */
#include "record/bpf/scripts.bpf.h"

/* The kernel lends its tracing helpers only to programs under a licence that is compatible. */
char licence[] SEC("license") = "Dual MIT/GPL";

/* By place and source. It is sized when it is loaded. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} outputs SEC(".maps");

static __always_inline int on_overflow(void *context, __u32 source)
{
    __u32 place = script_place();
    struct script_scratch *scratch = script_entry(&script_scratch, place);
    if (scratch && script_copy_frames(place, SCRIPT_COPY_WORDS))
        bpf_perf_event_output(context, &outputs, place * SCRIPT_SOURCES + source,
                              &scratch->walk.copy, script_copy_size(&scratch->walk.copy));
    return 1; /* keeps the sample */
}

SEC("perf_event")
int on_first(void *context)
{
    return on_overflow(context, 0);
}

SEC("perf_event")
int on_second(void *context)
{
    return on_overflow(context, 1);
}
