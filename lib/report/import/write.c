/* Writes what a text held as a pipe stream. */
#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "report/import/folded.h"
#include "stream/header.h"
#include "stream/sample.h"
#include "stream/sideband.h"

enum {
    SAMPLES_PER_ROUND = 4096
};

struct emitter {
    struct script *script;
    struct perf_event_attr *attrs; /* by event; an event's id is its index + 1 */
    struct map comm_by_thread;     /* the id in `comms`, + 1 */
    struct buf out;
};

static const char *event_name(const struct script *script, u32 event)
{
    const char *name = intern_get(&script->events, event);
    return *name ? name : "samples";
}

/* A tracepoint would need its format, which the text lacks: all but the clocks and the waits, whose
 * periods are times, stand as raw events under their own names. */
static struct perf_event_attr attr_of(const struct script *script, u32 event)
{
    static const struct {
        const char *name;
        u64 config;
    } software[] = {
        {"cpu-clock", PERF_COUNT_SW_CPU_CLOCK},
        {"task-clock", PERF_COUNT_SW_TASK_CLOCK},
        {EVENT_BLOCKED, PERF_COUNT_SW_BPF_OUTPUT},
        {EVENT_RUNNABLE, PERF_COUNT_SW_BPF_OUTPUT},
    };
    struct perf_event_attr attr = {
        .type = PERF_TYPE_RAW,
        .size = sizeof attr,
        .config = event,
        .sample_period = script->is_folded ? folded_scale(&script->folded) : 1,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       (script->has_cpus ? PERF_SAMPLE_CPU : 0) |
                       (script->has_chains ? PERF_SAMPLE_CALLCHAIN : 0),
        .sample_id_all = 1,
    };
    for (size_t i = 0; i < COUNT_OF(software); i++) {
        if (starts_with(event_name(script, event), software[i].name)) {
            attr.type = PERF_TYPE_SOFTWARE;
            attr.config = software[i].config;
        }
    }
    return attr;
}

static void encode_header(struct emitter *emitter)
{
    static const unsigned features[SCRIPT_FACTS] = {
        [SCRIPT_HOST] = FEATURE_HOSTNAME,
        [SCRIPT_KERNEL] = FEATURE_OSRELEASE,
        [SCRIPT_ARCH] = FEATURE_ARCH,
    };
    const struct script *script = emitter->script;
    for (u32 i = 0; i < script->events.count; i++) {
        emitter->attrs[i] = attr_of(script, i);
        header_encode_event(&emitter->out, &emitter->attrs[i], event_name(script, i), &(u64){i + 1},
                            1);
    }
    for (size_t i = 0; i < SCRIPT_FACTS; i++)
        if (script->facts[i])
            header_encode_string(&emitter->out, features[i], script->facts[i]);
    if (script->lost)
        lost_encode(&emitter->out, emitter->attrs, &(struct sample_id){.id = 1}, script->lost);
}

/* A process whose first thread is never sampled takes the name of the first thread that is. */
static void encode_comm(struct emitter *emitter, const struct script_sample *waiting,
                        const struct sample_id *who, s32 tid)
{
    const char *name = intern_get(&emitter->script->comms, waiting->comm);
    struct map_slot *slot = map_put(&emitter->comm_by_thread, (u64)(u32)who->pid << 32 | (u32)tid);
    if (!*name || slot->number == waiting->comm + 1 || (slot->number && tid != who->tid))
        return;
    slot->number = waiting->comm + 1;
    comm_encode(&emitter->out, &emitter->attrs[waiting->event], who,
                &(struct comm_record){.pid = who->pid, .tid = tid, .name = name});
}

static void encode_sample(struct emitter *emitter, const struct script_sample *waiting,
                          const u64 *chain)
{
    bool has_frames = waiting->chain_length;
    struct sample sample = {
        .misc = has_frames && chain[0] == PERF_CONTEXT_KERNEL ? PERF_RECORD_MISC_KERNEL
                                                              : PERF_RECORD_MISC_USER,
        .who = {waiting->pid, waiting->tid, waiting->time, waiting->event + 1, 0, waiting->cpu},
        .ip = has_frames ? chain[1] : 0,
        .period =
            waiting->period ?: rounded(waiting->weight * (double)emitter->attrs->sample_period),
        .chain = chain,
        .chain_length = waiting->chain_length,
    };
    encode_comm(emitter, waiting, &sample.who, waiting->pid);
    encode_comm(emitter, waiting, &sample.who, waiting->tid);
    sample_encode(&emitter->out, &emitter->attrs[waiting->event], &sample);
}

static int write_samples(struct emitter *emitter, struct writer *writer, struct error *err)
{
    FILE *file = emitter->script->waiting;
    u64 *chain = xcalloc(2 * (size_t)SCRIPT_DEPTH_MAX, sizeof *chain);
    int status = fseeko(file, 0, SEEK_SET);
    for (u64 done = 0; done < emitter->script->samples && !status && !writer_failed(writer);) {
        struct script_sample waiting;
        status = fread(&waiting, sizeof waiting, 1, file) != 1 ||
                 fread(chain, sizeof *chain, waiting.chain_length, file) != waiting.chain_length;
        if (status)
            break;
        emitter->out.size = 0;
        encode_sample(emitter, &waiting, chain);
        writer_bytes(writer, emitter->out.data, emitter->out.size);
        if (++done % SAMPLES_PER_ROUND == 0)
            writer_round(writer);
    }
    free(chain);
    return status ? fail_errno(err, "cannot read a temporary file") : 0;
}

int script_write(struct script *script, const char *store, struct writer *writer, struct error *err)
{
    struct emitter emitter = {.script = script};
    emitter.attrs = xcalloc(script->events.count + 1, sizeof *emitter.attrs);
    encode_header(&emitter);
    writer_bytes(writer, emitter.out.data, emitter.out.size);
    int status = script_modules_write(&script->modules, store, emitter.attrs, 1, writer, err);
    if (status == 0)
        status = write_samples(&emitter, writer, err);
    buf_free(&emitter.out);
    map_free(&emitter.comm_by_thread);
    free(emitter.attrs);
    return status;
}

void script_free(struct script *script)
{
    if (script->waiting)
        fclose(script->waiting);
    for (size_t i = 0; i < SCRIPT_FACTS; i++)
        free(script->facts[i]);
    intern_free(&script->comms);
    intern_free(&script->events);
    script_modules_free(&script->modules);
}
