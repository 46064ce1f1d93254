#include "record/builtin/waits.h"

#include <time.h>

#include "record/builtin/sampler.h"
#include "record/options.h"
#include "symbols/unwind/regs.h"

enum {
    SLICE_BYTES_A_SECOND = 1 << 20,
};

/* How a sample with SAMPLER_FIELDS begins. */
struct front {
    struct perf_event_header header;
    u64 id, ip, task, time, cpu, period;
};

struct perf_event_attr waits_attr(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_period = 1,
        .sample_type =
            SAMPLER_FIELDS | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .read_format = PERF_FORMAT_ID,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .sample_regs_user = UNWIND_REGS_MASK,
        .sample_stack_user = RECORDER_SNAPSHOT_MAX,
    };
}

void waits_put(struct buf *out, const struct buf *stack, u64 id, u64 begin, u64 length)
{
    struct front front;
    if (stack->size < sizeof front)
        return;
    memcpy(&front, stack->data, sizeof front);
    front.id = id;
    front.time = begin;
    front.period = length;
    buf_add(out, &front, sizeof front);
    buf_add(out, stack->data + sizeof front, stack->size - sizeof front);
}

u64 waits_slice(size_t stack_bytes)
{
    return MAX(stack_bytes / SLICE_BYTES_A_SECOND, 1) * NS_PER_SECOND;
}
