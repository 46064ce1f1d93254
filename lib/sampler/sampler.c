#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/notes.h"
#include "perfio/header.h"
#include "pmu/files.h"
#include "pmu/open.h"
#include "sampler/state.h"

enum {
    SIDEBAND_RING_MAX = 256 << 10,
    RING_MIN = 16 << 10,
    ROOMY_RING = 8 << 20,
};

static void add_common_fields(struct perf_event_attr *attr)
{
    attr->sample_type |= SAMPLER_FIELDS;
    attr->sample_id_all = attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
}

static void ask_for_sideband(struct perf_event_attr *attr)
{
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
}

static void init_sideband(struct sampler *sampler)
{
    struct perf_event_attr *attr = &sampler->sideband_part.attr;
    *attr = pmu_modest_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr->sample_period = 1;
    add_common_fields(attr);
    ask_for_sideband(attr);
    sampler->sideband_event = (struct pmu_event){.parts = &sampler->sideband_part, .part_count = 1};
    sampler->sideband.event = &sampler->sideband_event;
    sampler->sideband.described.attr = *attr;
    sampler->sideband.id = 1;
}

struct sampler *sampler_new(struct session *session)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->session = session;
    sampler->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    holders_init(&sampler->holders);
    init_sideband(sampler);

    cpu_set_t online;
    pmu_online_cpus(&online);
    sampler->cpus = xcalloc((size_t)CPU_COUNT(&online), sizeof *sampler->cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &online))
            sampler->cpus[sampler->cpu_count++] = cpu;
    return sampler;
}

size_t sampler_cpu_count(const struct sampler *sampler)
{
    return sampler->cpu_count;
}

static void unmap_source(const struct sampler *sampler, struct source *source)
{
    for (size_t i = 0; source->rings && i < sampler->cpu_count; i++)
        ring_close(&source->rings[i]);
    free(source->rings);
    source->rings = NULL;
}

static void unmap_all(struct sampler *sampler)
{
    unmap_source(sampler, &sampler->sideband);
    for (size_t i = 0; i < SAMPLER_EVENTS_MAX; i++)
        unmap_source(sampler, &sampler->sources[i]);
}

static int map_source(struct sampler *sampler, struct source *source, size_t size, size_t wake,
                      struct error *err)
{
    source->rings = xcalloc(sampler->cpu_count, sizeof *source->rings);
    for (size_t i = 0; i < sampler->cpu_count; i++) {
        int status = ring_open(&source->rings[i], sampler->cpus[i], size, wake, err);
        if (status < 0)
            return status;
        if (epoll_ctl(sampler->poll_fd, EPOLL_CTL_ADD, source->rings[i].fd,
                      &(struct epoll_event){.events = EPOLLIN}) < 0)
            return fail_errno(err, "cannot watch a ring");
    }
    return 0;
}

int sampler_map_rings(struct sampler *sampler, size_t event_count, size_t *size, struct error *err)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    size_t page = (size_t)getpagesize(), least = MAX(page, RING_MIN), wanted = *size;
    for (*size = least; *size < wanted;)
        *size *= 2;
    for (;; *size /= 2) {
        size_t sideband = MAX(MIN(*size / 2, SIDEBAND_RING_MAX), page);
        int status = map_source(sampler, &sampler->sideband, sideband, 1, err);
        /* Each wake-up runs every stage, so a ring that has room to spare asks for fewer. */
        size_t wake = *size / (*size >= ROOMY_RING ? 2 : 4);
        for (size_t i = 0; i < event_count && status == 0; i++)
            status = map_source(sampler, &sampler->sources[i], *size, wake, err);
        if (status != -ENOMEM || *size == least)
            return status;
        unmap_all(sampler);
    }
}

static bool kernel_counts_losses(void)
{
    struct perf_event_attr attr = pmu_modest_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.read_format = FORMAT_LOST;
    return pmu_try_open(&attr, 0, -1) == 0;
}

void sampler_add(struct sampler *sampler, struct pmu_event *event)
{
    struct source *source = &sampler->sources[sampler->source_count++];
    source->event = event;
    source->id = sampler->source_count;
    u64 read_format = kernel_counts_losses() ? FORMAT_LOST : 0;
    for (size_t i = 0; i < event->part_count; i++) {
        add_common_fields(&event->parts[i].attr);
        event->parts[i].attr.read_format = read_format;
    }
    source->described.attr = event->parts[0].attr;
    /* A snapshot with no chain is what perf's own unwinder takes, and that needs to see all of a
     * file. */
    sampler->sideband_part.attr.mmap_data |= event->parts[0].attr.exclude_callchain_user;
}

void sampler_describe(struct sampler *sampler, const struct perf_event_attr *attr, const char *name)
{
    sampler->own_attr = attr;
    sampler->own_name = name;
}

void sampler_watch(struct sampler *sampler, int fd)
{
    epoll_ctl(sampler->poll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

static void describe_event(struct buf *out, struct perf_event_attr attr, const char *name, u64 id)
{
    attr.read_format = PERF_FORMAT_ID;
    if (id == 1)
        ask_for_sideband(&attr);
    /* perf wants a tracepoint's format with it, and our samples hold none of its fields. */
    if (attr.type == PERF_TYPE_TRACEPOINT)
        attr.type = PERF_TYPE_RAW;
    header_encode_event(out, &attr, name, &id, 1);
}

int sampler_start(struct sampler *sampler, bool with_kernel, struct error *err)
{
    struct buf *out = &sampler->session->outlet.bytes;
    for (size_t i = 0; i < sampler->source_count; i++) {
        const struct source *source = &sampler->sources[i];
        describe_event(out, source->described.attr, source->event->encoding, source->id);
    }
    if (sampler->own_attr)
        describe_event(out, *sampler->own_attr, sampler->own_name, 1);
    header_encode_host(out);
    if (with_kernel) {
        struct existing existing = drain_existing(sampler, 0);
        existing_kernel(&existing);
    }
    int status = attach_target(sampler, err);
    return status < 0 ? status : outlet_open(&sampler->session->outlet, err);
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->poll_fd;
}

void sampler_drain(struct sampler *sampler)
{
    drain_rings(sampler);
    attach_newcomers(sampler);
}

void sampler_add_lost(struct sampler *sampler, u64 count)
{
    sampler->dropped += count;
}

u64 sampler_endings(const struct sampler *sampler)
{
    return sampler->exits + sampler->execs;
}

/* The kernel reports a loss with the next record that fits, and at the end there is none. */
static u64 count_losses(const struct sampler *sampler)
{
    u64 total = 0, values[2];
    for (size_t i = 0; i < sampler->holders.count; i++)
        if (read(sampler->holders.fds[i], values, sizeof values) == sizeof values)
            total += values[1];
    return total;
}

static void note_refusals(const struct sampler *sampler)
{
    char *cause = xformat("%zu of the target's processes could not be recorded: %s",
                          sampler->refused, sampler->refusal.text);
    note_problem("skipped-processes", cause, sampler->refusal.fix);
    free(cause);
}

void sampler_stop(struct sampler *sampler)
{
    u64 lost = count_losses(sampler);
    drain_rings(sampler);
    drain_report_lost(sampler,
                      sampler->dropped + (lost > sampler->lost ? lost - sampler->lost : 0));
    if (sampler->refused)
        note_refusals(sampler);
    if (sampler->sideband_lost)
        note_problem("lost-mappings",
                     "processes started or mapped code faster than the recorder could follow, so "
                     "some samples may lack names",
                     "record fewer processes, or give the recorder more CPU time");
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    holders_release(&sampler->holders);
    unmap_all(sampler);
    close(sampler->poll_fd);
    map_free(&sampler->counted);
    map_free(&sampler->known);
    map_free(&sampler->stack_starts);
    map_free(&sampler->followed);
    buf_free(&sampler->scratch);
    buf_free(&sampler->batch);
    free(sampler->cpus);
    free(sampler);
}
