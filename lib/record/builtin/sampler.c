#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/notes.h"
#include "record/builtin/state.h"
#include "record/pmu/access.h"
#include "record/pmu/open.h"
#include "runtime/script/carry.h"
#include "stream/header.h"

enum {
    SIDEBAND_RING_MAX = 128 << 10,
    RING_MIN = 16 << 10,
    WAKE_BYTES_MAX = 512 << 10,
    SEEN_AT_START_MAX = 256, /* processes; the others are searched at their first sample */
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
    sampler->members.target = session->target;
    holders_init(&sampler->sideband_events);
    holders_init(&sampler->sample_events);
    init_sideband(sampler);

    cpu_set_t online;
    pmu_target_cpus(session->target, &online);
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

static void close_rings(const struct sampler *sampler, struct source *source)
{
    for (size_t i = 0; source->rings && i < sampler->cpu_count; i++)
        ring_close(&source->rings[i]);
}

static void unmap_source(const struct sampler *sampler, struct source *source)
{
    close_rings(sampler, source);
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
    if (!source->rings)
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

/* Each wake-up runs every stage, but the rest of the ring must last until we have a CPU. */
static int map_sample_rings(struct sampler *sampler, size_t event_count, size_t size,
                            struct error *err)
{
    int status = 0;
    sampler->ring_size = size;
    for (size_t i = 0; i < event_count && status == 0; i++)
        status =
            map_source(sampler, &sampler->sources[i], size, MIN(size / 4, WAKE_BYTES_MAX), err);
    return status;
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
        if (status == 0)
            status = map_sample_rings(sampler, event_count, *size, err);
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
    source->written = source->described.attr = event->parts[0].attr;
    /* A snapshot with no chain is what perf's own unwinder takes, and that needs to see all of a
     * file. */
    sampler->sideband_part.attr.mmap_data |= event->parts[0].attr.exclude_callchain_user;
}

u64 sampler_describe(struct sampler *sampler, const struct perf_event_attr *attr, const char *name)
{
    sampler->own[sampler->own_count].attr = attr;
    sampler->own[sampler->own_count++].name = name;
    return sampler->source_count + sampler->own_count;
}

void sampler_listen(struct sampler *sampler, struct sampler_listener listener)
{
    sampler->listener = listener;
}

void sampler_use_tables(struct sampler *sampler, struct script_tables *tables)
{
    sampler->scripts = tables;
}

void sampler_write_diffs(struct sampler *sampler)
{
    sampler->writes_diffs = true;
    diffs_plan(&sampler->diffs, sampler->cpu_count);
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

static void give_rings_to_copies(struct sampler *sampler)
{
    for (size_t i = 0; sampler->copies && i < sampler->source_count; i++)
        for (size_t place = 0; place < sampler->cpu_count; place++)
            frame_copies_use_ring(sampler->copies, i, place, sampler->cpus[place],
                                  &sampler->sources[i].rings[place]);
}

/* An interpreter may start at any time, and by then the events have been inherited. */
static void begin_copies(struct sampler *sampler)
{
    struct error why;
    cpu_set_t cpus = {0};
    for (size_t i = 0; i < sampler->cpu_count; i++)
        CPU_SET(sampler->cpus[i], &cpus);
    if (sampler->source_count && frame_copies_suit(&sampler->sources[0].written))
        sampler->copies = frame_copies_new(&cpus, sampler->source_count, &why);
    if (!sampler->copies)
        return;
    sampler->scripts = frame_copies_tables(sampler->copies);
    give_rings_to_copies(sampler);
    for (size_t i = 0; i < sampler->source_count; i++)
        script_mark_attr(&sampler->sources[i].written);
}

static void see_members(struct sampler *sampler)
{
    struct pids pids = {0};
    if (sampler->scripts)
        target_members(sampler->session->target, &pids);
    for (size_t i = 0; i < MIN(pids.count, SEEN_AT_START_MAX); i++)
        script_tables_remapped(sampler->scripts, pids.items[i]);
    for (size_t i = 0; i < MIN(pids.count, SEEN_AT_START_MAX); i++)
        script_tables_see(sampler->scripts, pids.items[i]);
    pids_free(&pids);
}

int sampler_start(struct sampler *sampler, bool with_kernel, struct error *err)
{
    struct buf *out = &sampler->session->outlet.bytes;
    begin_copies(sampler);
    see_members(sampler);
    for (size_t i = 0; i < sampler->source_count; i++) {
        const struct source *source = &sampler->sources[i];
        describe_event(out, source->written, source->event->encoding, source->id);
    }
    for (size_t i = 0; i < sampler->own_count; i++)
        describe_event(out, *sampler->own[i].attr, sampler->own[i].name,
                       sampler->source_count + i + 1);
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

int sampler_drain(struct sampler *sampler, struct error *err)
{
    drain_rings(sampler);
    return attach_review(sampler, err);
}

void sampler_add_lost(struct sampler *sampler, u64 count)
{
    sampler->dropped += count;
}

u64 sampler_endings(const struct sampler *sampler)
{
    return sampler->exits + sampler->execs;
}

int sampler_reopen(struct sampler *sampler, size_t ring_size, struct error *err)
{
    close_samplers(sampler);
    int status = 0;
    if (ring_size != sampler->ring_size) {
        for (size_t i = 0; i < sampler->source_count; i++)
            close_rings(sampler, &sampler->sources[i]);
        status = map_sample_rings(sampler, sampler->source_count, ring_size, err);
        if (status == 0)
            give_rings_to_copies(sampler);
    }
    return status < 0 ? status : attach_again(sampler, err);
}

void sampler_stop(struct sampler *sampler)
{
    read_losses(sampler);
    drain_rings(sampler);
    drain_report_lost(sampler, sampler->dropped + (sampler->lost_counted -
                                                   MIN(sampler->lost, sampler->lost_counted)));
    threads_note_gaps(sampler);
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
    starters_free(sampler);
    holders_release(&sampler->sample_events);
    holders_release(&sampler->sideband_events);
    frame_copies_free(sampler->copies);
    unmap_all(sampler);
    close(sampler->poll_fd);
    threads_free(&sampler->threads);
    members_free(&sampler->members);
    map_free(&sampler->known);
    map_free(&sampler->stack_starts);
    free(sampler->group);
    diffs_free(&sampler->diffs);
    buf_free(&sampler->scratch);
    buf_free(&sampler->batch);
    free(sampler->cpus);
    free(sampler);
}
