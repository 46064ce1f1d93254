#include "record/memory/growth.h"

#include <stdlib.h>
#include <unistd.h>

#include "os/resident.h"
#include "record/pmu/open.h"
#include "stream/sample.h"

enum {
    REST_PER_WORK = 200,
};

/* A minor fault is counted once it is served, so the kernel can tell the size of the new page. */
int growth_choose_event(const struct recorder_options *options, struct perfrec_events *events,
                        struct error *err)
{
    struct recorder_options asked = *options;
    asked.event = "minor-faults";
    int status = perfrec_choose_events(&asked, events, err);
    if (status < 0)
        return status;
    struct pmu_event *event = &events->items[0];
    struct perf_event_attr trial = pmu_modest_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    trial.sample_type = PERF_SAMPLE_DATA_PAGE_SIZE;
    if (pmu_try_open(&trial, 0, -1) == 0)
        event->parts[0].attr.sample_type |= PERF_SAMPLE_DATA_PAGE_SIZE;
    free(event->encoding);
    event->encoding = xstrdup(EVENT_GROWN);
    return 0;
}

void growth_weigh(struct sample *sample)
{
    struct cursor tail = cursor_of(sample->tail.data, sample->tail.size);
    u64 page = cursor_u64(&tail);
    sample->period *= page ? page : (u64)getpagesize();
}

void memory_put_change(struct buf *out, pid_t pid, u64 time, struct change change)
{
    static const struct perf_event_attr attr = {.sample_type = SAMPLER_FIELDS, .sample_id_all = 1};
    change_encode(out, &attr, &(struct sample_id){.pid = pid, .tid = pid, .time = time, .id = 1},
                  change);
}

void growth_read(struct growth *growth, struct buf *out, bool last)
{
    u64 now = monotonic_ns(), before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (now < growth->next_reading && !last)
        return;
    struct map read = {0};
    members_scan_when_due(&growth->members);
    for (size_t i = 0; i < growth->members.pids.count; i++) {
        pid_t pid = growth->members.pids.items[i];
        const struct map_slot *old = map_find(&growth->resident_by_pid, (u64)pid);
        struct resident resident = resident_of(pid);
        if (!resident.all)
            continue;
        u64 size = map_put(&read, (u64)pid)->number = resident.all;
        if (old && size > old->number)
            memory_put_change(out, pid, now, (struct change){CHANGE_GREW, 0, size - old->number});
        else if (old && size < old->number)
            memory_put_change(out, pid, now, (struct change){CHANGE_SHRANK, 0, old->number - size});
    }
    map_free(&growth->resident_by_pid);
    growth->resident_by_pid = read;
    u64 cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    growth->next_reading = now + MAX(SESSION_TICK, cost * REST_PER_WORK);
}

void growth_free(struct growth *growth)
{
    members_free(&growth->members);
    map_free(&growth->resident_by_pid);
}
