/* Makes sampling by thread fair to brief work.
 *
 * A clock that follows a thread first fires after a whole period on that CPU, which most threads of
 * a large pool never reach. So each gets a starter: a second event that fires once, at a random
 * point of the first period, and from which the regular event then counts. Every moment of the
 * thread's time is thus as likely to be sampled as any other. */
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "record/builtin/state.h"

struct starter {
    int fd; /* -1 once it is closed */
    int regular_fd;
};

static const struct perf_event_attr *regular_attr(const struct sampler *sampler)
{
    return &sampler->sources[0].event->parts[0].attr;
}

static u64 regular_period(const struct sampler *sampler)
{
    const struct perf_event_attr *attr = regular_attr(sampler);
    return attr->freq ? NS_PER_SECOND / attr->sample_freq : attr->sample_period;
}

bool starters_suit(const struct sampler *sampler)
{
    return sampler->source_count && pmu_attr_is_clock(regular_attr(sampler));
}

void starters_add(struct sampler *sampler, pid_t tid, size_t place, int regular_fd)
{
    /* Evenly spread, which leaves less to chance than independent draws. */
    static u64 phase;
    phase = (phase ? phase : monotonic_ns() * GOLDEN_RATIO) + GOLDEN_RATIO;
    struct perf_event_attr attr = *regular_attr(sampler);
    attr.freq = attr.context_switch = 0;
    attr.disabled = 1;
    attr.sample_period =
        1 + (u64)((double)regular_period(sampler) * (double)(phase >> 32) / 0x1p32);
    int fd = open_into_ring(sampler, sampler->sources, &attr, (struct scope){tid, -1}, place, NULL);
    u64 id;
    if (fd < 0)
        return;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0 || ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) < 0) {
        close(fd);
        return;
    }
    map_put(&sampler->starters, id)->pointer =
        xmemdup(&(struct starter){fd, regular_fd}, sizeof(struct starter));
}

static void stop(struct starter *starter)
{
    if (starter->fd >= 0)
        close(starter->fd);
    starter->fd = -1;
}

bool starters_take(struct sampler *sampler, struct sample *sample)
{
    struct starter *starter = map_get(&sampler->starters, sample->who.id);
    if (!starter)
        return false;
    sample->period = regular_period(sampler);
    /* Setting the period begins a new one. A child may hold the descriptor by now. */
    if (starter->fd >= 0 && !sampler->sample_events.children.count)
        ioctl(starter->regular_fd, PERF_EVENT_IOC_PERIOD, &sample->period);
    stop(starter);
    return true;
}

void starters_stop(struct sampler *sampler)
{
    MAP_EACH(slot, &sampler->starters)
    {
        stop(slot->pointer);
    }
}

void starters_free(struct sampler *sampler)
{
    starters_stop(sampler);
    MAP_EACH(slot, &sampler->starters)
    {
        free(slot->pointer);
    }
    map_free(&sampler->starters);
}
