#include "record/memory/objects.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/notes.h"
#include "os/limits.h"
#include "record/builtin/waits.h"
#include "record/existing.h"
#include "record/memory/listener.h"
#include "runtime/wake/discovery.h"
#include "stream/header.h"
#include "stream/memory/change.h"
#include "symbols/unwind/whole.h"

#define START_TIME (20 * NS_PER_SECOND)
#define START_PAUSE (10 * NS_PER_MS)

enum {
    LISTENERS_MAX = 16,
    SPARE_PIDS_LEAST = 24, /* for the rest of the collector, and the target's own forks */
    REST_PER_WORK = 400,
    RATE_LEAST = 10,
};

struct objects {
    struct session *session;
    struct sampler *sampler; /* or NULL */
    struct perf_event_attr attr;
    u64 id;
    struct discovery discovery;
    u64 next_look;
    struct listener_pool pool;
    struct listener *listeners[LISTENERS_MAX + 1]; /* the last only to be refused */
    size_t count;
    struct map introduced; /* threads, where there is no sampler to do that */
};

static bool samples(const struct runtime *runtime)
{
    return runtime && runtime->sample_allocations;
}

bool objects_are_wanted(const struct recorder_options *options)
{
    return !options->no_wake && (options->target.kind != TARGET_ALL || proc_in_pid_namespace());
}

bool objects_are_in(const struct target *target, const char *command)
{
    struct pids members = {0};
    bool found = command && samples(runtime_of_command(command));
    target_members(target, &members);
    for (size_t i = 0; i < members.count && !found; i++)
        found = samples(runtime_of_process(members.items[i]));
    pids_free(&members);
    return found;
}

/* A thread takes a pid, under a limit that the target may share. The budget allows for one. */
static bool has_room(const struct objects *objects)
{
    struct limits limits = {0};
    if (objects->count)
        limits_read(getpid(), &limits);
    bool is_short = limits_headroom(&limits, RESOURCE_PIDS).spare < SPARE_PIDS_LEAST;
    limits_free(&limits);
    return !is_short && objects->count < LISTENERS_MAX;
}

static void explain(const struct listener *listener, struct error *err)
{
    const struct jit_process *process = &listener->process;
    fail(err, -listener->status, "'allocated' lacks %s %s objects of %s (pid %d): %s",
         listener->has_begun ? "the later" : "the", process->runtime->language, process->stat.comm,
         process->pid, listener->why.text);
    error_fix(err, "%s", listener->why.fix);
}

static void report(const struct listener *listener)
{
    struct error err;
    explain(listener, &err);
    if (getenv("PERFPIPE_NOTES"))
        msg_note("%s", err.text);
    note_problem("memory-runtime", err.text, err.fix);
}

static void drop_ended(struct objects *objects)
{
    size_t kept = 0;
    for (size_t i = 0; i < objects->count; i++) {
        struct listener *listener = objects->listeners[i];
        if (listener->state != LISTENER_ENDED) {
            objects->listeners[kept++] = listener;
            continue;
        }
        if (listener->status < 0)
            report(listener);
        listener_close(listener);
    }
    objects->count = kept;
}

static void look_around(struct objects *objects)
{
    struct pids found = {0};
    u64 before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    discovery_look(&objects->discovery, &found);
    u64 cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    objects->next_look =
        monotonic_ns() + MIN(MAX(SESSION_TICK, cost * REST_PER_WORK), NS_PER_SECOND);
    for (size_t i = 0; i < found.count; i++) {
        if (objects->count > LISTENERS_MAX)
            drop_ended(objects);
        struct listener *listener =
            objects_cover(objects, found.items[i])
                ? NULL
                : listener_start(&objects->pool, found.items[i], has_room(objects));
        if (listener)
            objects->listeners[objects->count++] = listener;
    }
    pids_free(&found);
}

static bool is_starting(const struct objects *objects)
{
    for (size_t i = 0; i < objects->count; i++)
        if (objects->listeners[i]->state == LISTENER_STARTING)
            return true;
    return false;
}

struct objects *objects_new(struct session *session, const char *store,
                            const struct recorder_options *options)
{
    struct objects *objects = xcalloc(1, sizeof *objects);
    objects->session = session;
    objects->discovery.target = session->target;
    objects->pool.rate =
        (unsigned)MIN(options->rate ? options->rate : RECORDER_DEFAULT_RATE, UINT32_MAX);
    objects->pool.max_slowdown =
        options->max_slowdown ? options->max_slowdown : GUARD_PERCENT_USUAL;
    objects->pool.names = name_log_for_frames(store);
    pthread_mutex_init(&objects->pool.mutex, NULL);
    look_around(objects);
    for (u64 deadline = monotonic_ns() + START_TIME;
         is_starting(objects) && monotonic_ns() < deadline &&
         session_wait(session, -1, monotonic_ns() + START_PAUSE) == SESSION_RUNNING;)
        continue;
    return objects;
}

int objects_check(struct objects *objects, struct error *err)
{
    for (size_t i = 0; i < objects->count; i++)
        if (objects->listeners[i]->state != LISTENER_ENDED || objects->listeners[i]->status == 0)
            return 0;
    if (!objects->count)
        return 0;
    explain(objects->listeners[0], err);
    return objects->listeners[0]->status;
}

void objects_describe(struct objects *objects, struct sampler *sampler)
{
    struct perf_event_attr *attr = &objects->attr;
    *attr = waits_attr();
    /* BPF's own event would be taken for a wait. */
    attr->config = PERF_COUNT_SW_PAGE_FAULTS_MIN;
    attr->sample_type = SAMPLER_FIELDS | PERF_SAMPLE_CALLCHAIN;
    attr->sample_regs_user = attr->sample_stack_user = 0;
    objects->sampler = sampler;
    objects->id = sampler ? sampler_describe(sampler, attr, EVENT_ALLOCATED) : 1;
    if (!sampler) {
        header_encode_event(&objects->session->outlet.bytes, attr, EVENT_ALLOCATED, &objects->id,
                            1);
        header_encode_host(&objects->session->outlet.bytes);
    }
    drop_ended(objects);
}

bool objects_cover(struct objects *objects, pid_t pid)
{
    for (size_t i = 0; objects && i < objects->count; i++)
        if (objects->listeners[i]->process.pid == pid &&
            objects->listeners[i]->state != LISTENER_ENDED)
            return true;
    return false;
}

/* A runtime's code needs no mapping to be named, so those that come later are not missed. */
static void introduce(struct objects *objects, pid_t pid, pid_t tid, u64 time)
{
    struct existing existing = {&objects->session->outlet.bytes, &objects->attr, objects->id, time,
                                false};
    char name[PROC_COMM_SIZE];
    if (!map_find(&objects->introduced, (u64)pid))
        existing_process(&existing, pid);
    if (!map_find(&objects->introduced, (u64)tid) &&
        (proc_comm(tid, name) == 0 || proc_comm(pid, name) == 0))
        comm_encode(existing.out, existing.attr,
                    &(struct sample_id){.pid = pid, .tid = tid, .time = time, .id = objects->id},
                    &(struct comm_record){.pid = pid, .tid = tid, .name = name});
    map_put_in_cache(&objects->introduced, (u64)tid);
    map_put(&objects->introduced, (u64)pid);
}

static bool put_sample(struct objects *objects, const struct queued_object *object,
                       const void *chain)
{
    u64 now = monotonic_ns();
    u64 time = MIN(MAX(object->time, saturating_less(now, OBJECTS_DELAY_MAX)), now);
    struct sample sample = {
        .misc = PERF_RECORD_MISC_USER | (object->is_cut ? WALK_CUT : WALK_OUTERMOST)
                                            << WALK_END_SHIFT,
        .who = {object->pid, object->tid, time, objects->id, 0, 0},
        .ip = u64_at(chain, 1),
        .period = object->bytes,
        .chain = chain,
        .chain_length = object->chain_length,
    };
    if (objects->sampler)
        sampler_introduce(objects->sampler, object->pid, time - 1);
    else
        introduce(objects, object->pid, object->tid, time - 1);
    return !outlet_is_congested(&objects->session->outlet) &&
           sample_encode(&objects->session->outlet.bytes, &objects->attr, &sample);
}

static void put_queue(struct objects *objects)
{
    struct listener_pool *pool = &objects->pool;
    pthread_mutex_lock(&pool->mutex);
    struct buf queue = pool->queue;
    u64 lost = pool->lost;
    pool->queue = (struct buf){0};
    pool->lost = 0;
    pthread_mutex_unlock(&pool->mutex);
    for (struct cursor in = cursor_of(queue.data, queue.size); cursor_left(&in);) {
        struct queued_object object;
        cursor_copy(&in, &object, sizeof object);
        lost += !put_sample(objects, &object, cursor_array(&in, object.chain_length, sizeof(u64)));
    }
    buf_free(&queue);
    if (lost)
        lost_encode(&objects->session->outlet.bytes, &objects->attr,
                    &(struct sample_id){.time = monotonic_ns(), .id = objects->id}, lost);
}

void objects_tick(struct objects *objects)
{
    if (!objects)
        return;
    if (monotonic_ns() >= objects->next_look)
        look_around(objects);
    /* Its first samples may come only after its end. */
    for (size_t i = 0; !objects->sampler && i < objects->count; i++)
        introduce(objects, objects->listeners[i]->process.pid, objects->listeners[i]->process.pid,
                  0);
    drop_ended(objects);
    put_queue(objects);
}

void objects_give_way(struct objects *objects)
{
    if (objects)
        objects->pool.rate = MAX(objects->pool.rate / 2, RATE_LEAST);
}

void objects_stop(struct objects *objects)
{
    if (objects)
        objects->pool.stop = true;
}

void objects_finish(struct objects *objects)
{
    if (!objects)
        return;
    objects_stop(objects);
    for (size_t i = 0; i < objects->count; i++)
        listener_join(objects->listeners[i]);
    drop_ended(objects);
    put_queue(objects);
}

void objects_free(struct objects *objects)
{
    if (!objects)
        return;
    objects_stop(objects);
    for (size_t i = 0; i < objects->count; i++)
        listener_close(objects->listeners[i]);
    name_log_close(objects->pool.names);
    buf_free(&objects->pool.queue);
    pthread_mutex_destroy(&objects->pool.mutex);
    discovery_free(&objects->discovery);
    map_free(&objects->introduced);
    free(objects);
}
