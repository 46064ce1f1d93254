#include "runtime/walk/host.h"

#include <errno.h>
#include <stdlib.h>

#include "base/notes.h"
#include "base/text.h"
#include "os/procfs.h"
#include "runtime/names/log.h"
#include "runtime/read/attach.h"
#include "runtime/read/stack.h"
#include "runtime/script/carry.h"
#include "runtime/script/join.h"
#include "runtime/script/missed.h"
#include "runtime/walk/moment.h"
#include "stream/sideband.h"

enum {
    CACHE_BUDGET = 768 << 10,
    OPEN_MAX = 256,
    PROBLEMS_MAX = 8,
};

#define RETRY_PATIENCE (2 * NS_PER_SECOND) /* for a failure that may be due to starting up */
#define IDLE_LIMIT (2 * NS_PER_SECOND)

/* A process of the stream. */
struct sampled {
    s32 pid;
    struct reading *reading; /* its memory, if that is open */
    u64 last_used;
    int open_failure; /* a negative errno, for good */
    bool searched;    /* for a runtime, since its last new mapping */
    u64 first_try;
    u64 next_try;
    char *problem; /* why its runtime cannot be read */
    const char *fix;
    struct script_count scripts;
};

struct walk_host {
    struct moments moments;
    struct name_log *names;
    struct map processes; /* by the stream's index */
    struct map new_code;  /* the pids that have mapped a file since they were searched */
    struct map binaries;  /* by image index */
    size_t open_count;
    size_t cache_size;
    unsigned problem_count;
    u64 next_sweep;
    struct script_misses misses;
    /* Of this walk: */
    u64 now;
    u64 time; /* 0 for a sample that is not recent */
    bool is_wait;
    struct sampled *current; /* NULL before the first frame */
    struct stack_copy stack;
    struct script_join join;
};

static void close_memory(struct walk_host *host, struct sampled *sampled)
{
    if (!sampled->reading)
        return;
    host->open_count--;
    host->cache_size -= sampled->reading->cache_size;
    sampled->searched &= !sampled->reading->runtime;
    reading_close(sampled->reading);
    sampled->reading = NULL;
}

static void release(struct walk_host *host, struct sampled *sampled)
{
    if (sampled->problem && host->problem_count++ < PROBLEMS_MAX)
        note_problem("script-frames", sampled->problem, sampled->fix);
    script_misses_add(&host->misses, sampled->pid, &sampled->scripts);
    close_memory(host, sampled);
    free(sampled->problem);
    free(sampled);
}

static void release_ended(struct walk_host *host)
{
    struct map kept = {0};
    MAP_EACH(slot, &host->processes)
    {
        struct sampled *sampled = slot->pointer;
        sampled->searched &= !map_find(&host->new_code, (u32)sampled->pid);
        bool gone = sampled->reading && sampled->reading->memory.gone;
        if (host->now - sampled->last_used > IDLE_LIMIT && (gone || !proc_alive(sampled->pid)))
            release(host, sampled);
        else
            map_put(&kept, slot->key)->pointer = sampled;
    }
    map_free(&host->processes);
    host->processes = kept;
    map_free(&host->new_code);
    host->new_code = (struct map){0};
}

/* The least recently used of those whose memory is open, or of those with a cache. */
static struct sampled *least_used(const struct walk_host *host, bool with_cache)
{
    struct sampled *least = NULL;
    MAP_EACH(slot, &host->processes)
    {
        struct sampled *sampled = slot->pointer;
        if (sampled->reading && (!with_cache || sampled->reading->cache_size) &&
            (!least || sampled->last_used < least->last_used))
            least = sampled;
    }
    return least;
}

/* The live mapping that is the stream's `range`, if the process still has it. */
static const struct proc_mapping *same_mapping(const struct proc_maps *maps,
                                               const struct interval *range)
{
    const struct image *image = range->value;
    const struct proc_mapping *live = proc_maps_find(maps, range->start);
    if (image->kind != IMAGE_FILE || !live ||
        live->start - live->offset != range->start - range->offset)
        return NULL;
    /* Either may have been deleted since, or be seen from another root. */
    const char *leaf = path_leaf(image->path), *live_leaf = path_leaf(live->path);
    return live->inode && (starts_with(leaf, live_leaf) || starts_with(live_leaf, leaf)) ? live
                                                                                         : NULL;
}

#define MAPPINGS_EACH(range, process)                                                 \
    for (const struct interval *(range) = ivmap_from(&(process)->mappings, 0); range; \
         (range) = ivmap_from(&(process)->mappings, (range)->end))

/* The checks follow the opening, so what they find holds for the address space that is open. */
static bool is_sampled_process(const struct walk_host *host, const struct process *process)
{
    struct proc_stat stat;
    struct proc_maps maps = {0};
    size_t files = 0, same = 0;
    if (proc_stat(process->pid, &stat) == 0 && proc_start_monotonic_ns(&stat) <= host->time &&
        proc_maps(process->pid, &maps) == 0) {
        MAPPINGS_EACH(range, process)
        {
            const struct image *image = range->value;
            bool is_file = image->kind == IMAGE_FILE && image->path[0] != '['; /* [vsyscall] */
            bool kept = same_mapping(&maps, range);
            /* Libraries may be unloaded, but the program lies below them and stays. */
            if (is_file && !files++ && !kept)
                break;
            same += kept;
        }
    }
    proc_maps_free(&maps);
    return same > 1 || (same && files == 1);
}

static bool open_memory(struct walk_host *host, const struct process *process)
{
    struct sampled *sampled = host->current;
    if (sampled->reading || sampled->open_failure)
        return sampled->reading;
    struct reading *reading = reading_open(process->pid);
    if (!reading || !is_sampled_process(host, process)) {
        sampled->open_failure = reading ? 0 : -errno;
        sampled->next_try = host->now + 10 * NS_PER_MS;
        reading_close(reading);
        return false;
    }
    if (host->open_count == OPEN_MAX)
        close_memory(host, least_used(host, false));
    host->open_count++;
    reading->names = host->names;
    sampled->reading = reading;
    return true;
}

static struct known_binary *known_binary(struct walk_host *host, const struct image *image)
{
    struct map_slot *slot = map_put(&host->binaries, image->index);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct known_binary));
    return slot->pointer;
}

static void set_problem(struct sampled *sampled, const struct runtime *runtime, const char *cause,
                        const char *fix)
{
    free(sampled->problem);
    sampled->fix = runtime->reader->interpreter
                       ? fix
                       : "have it log its code instead, as 'collect doctor --pid PID' describes";
    sampled->problem = !cause ? NULL
                              : xformat("the %s frames of process %d were not read: %s",
                                        runtime->language, sampled->pid, cause);
}

/* Returns 0 if it has attached a reader or there is none to attach, or else a negative errno. */
static int search(struct walk_host *host, const struct process *process, struct proc_maps *maps)
{
    struct sampled *sampled = host->current;
    int result = 0;
    MAPPINGS_EACH(range, process)
    {
        const struct image *image = range->value;
        struct known_binary *binary = image->kind == IMAGE_FILE ? known_binary(host, image) : NULL;
        if (!binary || (binary->examined && !binary->runtime))
            continue;
        if (!open_memory(host, process))
            return sampled->open_failure ? 0 : -ESRCH;
        if (!maps->count)
            proc_maps(process->pid, maps);
        const struct proc_mapping *live = same_mapping(maps, range);
        if (live && !binary->examined && reading_examine(sampled->reading, maps, live, binary) < 0)
            result = result ? result : -EIO;
        if (!live || !binary->runtime)
            continue;
        struct error err;
        result = reading_attach(sampled->reading, maps, live, binary, &err);
        if (result != -ESRCH)
            set_problem(sampled, binary->runtime,
                        result == 0 || result == -EAGAIN ? NULL : err.text,
                        "run it on a version that share/doc/runtimes.md lists");
        if (result == 0) {
            host->cache_size += sampled->reading->cache_size;
            break;
        }
    }
    return result;
}

static void note_denial(struct sampled *sampled, const struct process *process)
{
    if (sampled->problem || (sampled->open_failure != -EACCES && sampled->open_failure != -EPERM))
        return;
    MAPPINGS_EACH(range, process)
    {
        const struct runtime *runtime = runtime_of_file(((struct image *)range->value)->path);
        if (runtime && runtime->reader)
            set_problem(sampled, runtime, "we may not read its memory",
                        "record as its user, or with CAP_SYS_PTRACE");
    }
}

static void find_reader(struct walk_host *host, const struct process *process)
{
    struct sampled *sampled = host->current;
    if (map_find(&host->new_code, (u32)process->pid)) {
        map_remove(&host->new_code, (u32)process->pid);
        sampled->searched = false;
        sampled->first_try = sampled->next_try = 0;
    }
    if (sampled->searched || host->now < sampled->next_try)
        return;
    struct proc_maps maps = {0};
    int status = search(host, process, &maps);
    proc_maps_free(&maps);
    note_denial(sampled, process);
    if (sampled->reading && !sampled->reading->runtime)
        close_memory(host, sampled);

    sampled->first_try = sampled->first_try ? sampled->first_try : host->now;
    u64 waited = host->now - sampled->first_try;
    sampled->searched = status == 0 || (status != -EAGAIN && waited > RETRY_PATIENCE);
    if (status < 0)
        sampled->next_try = MAX(sampled->next_try, host->now + MIN(waited / 8, NS_PER_SECOND));
}

/* Returns whether its runtime can be read. */
static bool make_current(struct walk_host *host, const struct process *process)
{
    struct map_slot *slot = map_put(&host->processes, process->index);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct sampled));
    struct sampled *sampled = host->current = slot->pointer;
    sampled->pid = process->pid;
    sampled->last_used = host->now;
    if (!sampled->reading || !sampled->reading->runtime)
        find_reader(host, process);
    return sampled->reading && sampled->reading->runtime;
}

static void enter_process(struct walk_host *host, const struct walk_frame *frame)
{
    /* A brief worker may have ended by now. Most of the functions that it ran are in its parent
     * too, at the same addresses, and each is checked before it is named. */
    const struct process *parent = frame->process->forked_from;
    if (!make_current(host, frame->process) && parent && frame->sample->raw.size > sizeof(u64) &&
        !(make_current(host, parent) && host->current->reading->runtime->reader->interpreter))
        make_current(host, frame->process);

    struct reading *reading = host->current->reading;
    if (!reading)
        return;
    memory_refresh(&reading->memory);
    reading->time = host->time;
    size_t before = reading->cache_size;
    if (reading->runtime && reading->runtime->reader->begin)
        reading->runtime->reader->begin(reading, frame);
    host->cache_size += reading->cache_size - before;
}

struct memory *walk_host_memory(struct walk_host *host, const struct walk_frame *frame)
{
    if (!host->time)
        return NULL;
    if (!host->current)
        enter_process(host, frame);
    struct sampled *sampled = host->current;
    if (!sampled->reading && (host->now < sampled->next_try || !open_memory(host, frame->process)))
        return NULL;
    sampled->reading->memory.bad = false;
    return &sampled->reading->memory;
}

bool walk_host_is_wait(const struct walk_host *host)
{
    return host->is_wait;
}

static enum hook_result offer(struct walk_host *host, struct walk_frame *frame, bool on_chain)
{
    if (!host->time)
        return HOOK_PASS;
    if (!host->current)
        enter_process(host, frame);
    struct reading *reading = host->current->reading;
    if (!reading || !reading->runtime)
        return HOOK_PASS;

    const struct runtime_reader *reader = reading->runtime->reader;
    if (reader->interpreter)
        script_join_add(&host->join, frame, on_chain);
    size_t before = reading->cache_size;
    reading->function_count = 0;
    reading->memory.bad = false;
    if (reader->deep_stacks && !on_chain)
        stack_extend(&host->stack, reading, frame);
    enum hook_result result = on_chain
                                  ? (reader->follow ? reader->follow(reading, frame) : HOOK_PASS)
                              : reader->step ? reader->step(reading, frame)
                                             : HOOK_PASS;
    if (result == HOOK_END && frame->end == WALK_RUNTIME && stack_was_extended(&host->stack, frame))
        frame->end = WALK_CUT;
    host->cache_size += reading->cache_size - before;
    for (size_t i = 0; i < reading->function_count; i++) {
        if (i == READING_FUNCTIONS_MAX || !walk_emit(frame, reading->functions[i])) {
            frame->end = WALK_CUT;
            return HOOK_END;
        }
    }
    return result;
}

static enum hook_result step(void *state, struct walk_frame *frame)
{
    return offer(state, frame, false);
}

static enum hook_result follow(void *state, struct walk_frame *frame, u64 next)
{
    (void)next;
    return offer(state, frame, true);
}

static void take_record(void *state, const struct record *record)
{
    struct walk_host *host = state;
    struct mmap_record mmap;
    if (host->moments.live && mmap_parse(record, &mmap) && (mmap.inode || mmap.id.size))
        map_put(&host->new_code, (u32)mmap.pid);
}

/* Readings point at the layouts of the others. */
static void forget_plain_binaries(void *state)
{
    struct walk_host *host = state;
    struct map kept = {0};
    MAP_EACH(slot, &host->binaries)
    {
        struct known_binary *binary = slot->pointer;
        if (binary->runtime)
            map_put(&kept, slot->key)->pointer = binary;
        else
            free(binary);
    }
    map_free(&host->binaries);
    host->binaries = kept;
}

static void *open_hook(struct walk_host *host, const char *store)
{
    (void)store;
    return host;
}

const struct walk_hook readers_hook = {
    .open = open_hook,
    .forget = forget_plain_binaries,
    .record = take_record,
    .step = step,
    .follow = follow,
};

void walk_host_begin(struct walk_host *host, const struct record *record,
                     const struct sample *sample)
{
    const struct perf_event_attr *attr = &record->event->attr;
    host->is_wait = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT;
    host->current = NULL;
    if (!host->moments.live)
        return;
    host->now = monotonic_ns();
    host->time = moment_of(&host->moments, record, sample, host->now);
    if (host->now > host->next_sweep) {
        release_ended(host);
        host->next_sweep = host->now + IDLE_LIMIT;
    }
    for (struct sampled *least;
         host->cache_size > CACHE_BUDGET && (least = least_used(host, true));) {
        host->cache_size -= least->reading->cache_size;
        reading_forget_all(least->reading);
    }
}

void walk_host_finish(struct walk_host *host, const struct perf_event_attr *attr,
                      const struct sample *sample, struct walk *walk)
{
    struct reading *reading = host->current ? host->current->reading : NULL;
    host->misses.samples++;
    if (!reading || !reading->runtime || !reading->runtime->reader->interpreter)
        return;
    size_t before = reading->cache_size;
    bool joined = script_attr_is_marked(attr) &&
                  script_join_finish(&host->join, reading, sample->raw, host->is_wait, walk);
    host->cache_size += reading->cache_size - before;
    script_count(&host->current->scripts, reading->runtime, attr,
                 joined || script_join_met_jit(&host->join));
}

struct walk_host *walk_host_new(int input, const char *store)
{
    struct walk_host *host = xcalloc(1, sizeof *host);
    moments_init(&host->moments, input);
    host->names = name_log_for_frames(store);
    return host;
}

void walk_host_free(struct walk_host *host)
{
    MAP_EACH(slot, &host->processes)
    release(host, slot->pointer);
    MAP_EACH(slot, &host->binaries)
    {
        free(((struct known_binary *)slot->pointer)->layout);
        free(slot->pointer);
    }
    script_misses_note(&host->misses);
    script_join_free(&host->join);
    map_free(&host->processes);
    map_free(&host->binaries);
    map_free(&host->new_code);
    buf_free(&host->stack.bytes);
    name_log_close(host->names);
    free(host);
}
