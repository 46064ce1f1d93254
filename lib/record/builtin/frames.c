#include "record/builtin/frames.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "record/bpf/refusal.h"
#include "record/bpf/scripts_protocol.h"
#include "record/builtin/sampler.h"
#include "record/pmu/open.h"

static const _Alignas(8) u8 object_bytes[] = {
#include "samples_bpf.h"
};

static const char *const entries[SCRIPT_SOURCES] = {"on_first", "on_second"};

/* The event through which the program writes to one ring. */
struct output {
    int fd;
    u64 id;
    struct buf copy;
    pid_t tid;
    u32 age; /* of the copy, in records */
};

struct frame_copies {
    struct bpf_object *object;
    struct script_tables *tables;
    int programs[SCRIPT_SOURCES];
    struct stream_event described;
    size_t output_count;
    struct output outputs[];
};

static int load(struct frame_copies *copies, const cpu_set_t *cpus, size_t source_count)
{
    struct bpf_object *object = copies->object =
        scripts_open_object(object_bytes, sizeof object_bytes, cpus);
    if (!object)
        return -errno;
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "outputs"),
                             (u32)copies->output_count);
    for (size_t i = source_count; i < SCRIPT_SOURCES; i++)
        bpf_program__set_autoload(bpf_object__find_program_by_name(object, entries[i]), false);
    int status = bpf_object__load(object);
    if (status < 0)
        return status;
    for (size_t i = 0; i < MIN(source_count, SCRIPT_SOURCES); i++)
        copies->programs[i] = bpf_program__fd(bpf_object__find_program_by_name(object, entries[i]));
    copies->tables = script_tables_new(object, cpus);
    return copies->tables ? 0 : -errno;
}

struct frame_copies *frame_copies_new(const cpu_set_t *cpus, size_t source_count, struct error *why)
{
    if (bpf_foresee_refusal(why))
        return NULL;
    size_t count = (size_t)CPU_COUNT(cpus) * SCRIPT_SOURCES;
    struct frame_copies *copies = xcalloc(1, sizeof *copies + count * sizeof(struct output));
    copies->output_count = count;
    for (size_t i = 0; i < count; i++)
        copies->outputs[i].fd = -1;
    /* A record of losses has the fields of whichever event writes next, so they are the same. */
    struct perf_event_attr *attr = &copies->described.attr;
    *attr = pmu_modest_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
    attr->sample_type = SAMPLER_FIELDS | PERF_SAMPLE_RAW;
    attr->sample_period = attr->sample_id_all = attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
    int status = load(copies, cpus, source_count);
    if (status == 0)
        return copies;
    offcpurec_explain_refusal(-status, why);
    frame_copies_free(copies);
    return NULL;
}

void frame_copies_free(struct frame_copies *copies)
{
    if (!copies)
        return;
    for (size_t i = 0; i < copies->output_count; i++) {
        if (copies->outputs[i].fd >= 0)
            close(copies->outputs[i].fd);
        buf_free(&copies->outputs[i].copy);
    }
    script_tables_free(copies->tables);
    bpf_object__close(copies->object);
    free(copies);
}

struct script_tables *frame_copies_tables(const struct frame_copies *copies)
{
    return copies->tables;
}

/* A tracepoint takes programs of another type. On arm64 before Linux 6.6, a breakpoint with a
 * program is never stepped over, and its thread hangs. */
bool frame_copies_suit(const struct perf_event_attr *attr)
{
    return attr->type != PERF_TYPE_TRACEPOINT && attr->type != PERF_TYPE_BREAKPOINT &&
           attr->sample_type & PERF_SAMPLE_STACK_USER && !(attr->sample_type & PERF_SAMPLE_RAW);
}

void frame_copies_use_ring(struct frame_copies *copies, size_t source, size_t place, int cpu,
                           const struct ring *ring)
{
    u32 index = (u32)(place * SCRIPT_SOURCES + source);
    struct output *output = &copies->outputs[index];
    if (output->fd >= 0)
        close(output->fd);
    output->fd = pmu_open(&copies->described.attr, -1, cpu, -1, 0);
    if (output->fd >= 0 && ioctl(output->fd, PERF_EVENT_IOC_ID, &output->id) == 0 &&
        ioctl(output->fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0)
        bpf_map_update_elem(bpf_object__find_map_fd_by_name(copies->object, "outputs"), &index,
                            &output->fd, BPF_ANY);
}

void frame_copies_attach(const struct frame_copies *copies, size_t source, int event)
{
    ioctl(event, PERF_EVENT_IOC_SET_BPF, copies->programs[source]);
}

bool frame_copies_take(struct frame_copies *copies, size_t source, size_t place,
                       const struct record *record)
{
    struct output *output = &copies->outputs[place * SCRIPT_SOURCES + source];
    struct cursor body = record_body(record);
    if (record->type != PERF_RECORD_SAMPLE || cursor_u64(&body) != output->id) {
        output->age += output->age < 2;
        return false;
    }
    struct record own = *record;
    struct sample sample;
    own.event = &copies->described;
    output->copy.size = output->age = 0;
    if (sample_parse(&own, &sample))
        buf_add(&output->copy, sample.raw.data, sample.raw.size);
    output->tid = sample.who.tid;
    return true;
}

struct bytes frame_copies_last(const struct frame_copies *copies, size_t source, size_t place,
                               pid_t tid)
{
    const struct output *output = &copies->outputs[place * SCRIPT_SOURCES + source];
    return (struct bytes){output->copy.data,
                          output->age == 1 && output->tid == tid ? output->copy.size : 0};
}
