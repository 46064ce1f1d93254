#include "record/memory/heap.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/notes.h"
#include "record/bpf/machine.h"
#include "record/builtin/waits.h"
#include "record/memory/growth.h"
#include "record/memory/guard.h"
#include "record/memory/probed.h"
#include "record/memory/program.h"
#include "record/pmu/access.h"
#include "runtime/script/carry.h"

enum {
    INTERVAL_LEAST = 1024,
    DOUBLINGS_MAX = 28,
    /* The samples thin out as the map of blocks fills: by this many doublings when it is full. */
    DOUBLINGS_WHEN_FULL = 16,
    ENDINGS_A_SWEEP = 16,
    THREADS_LOOKED_AT = 32,
};

#define GUARD_TICK (10 * NS_PER_MS)
#define MARK_INTERVAL (500 * NS_PER_MS)

struct heap {
    struct session *session;
    struct sampler *sampler;
    struct members *members;
    struct objects *objects;
    bool met_objects;
    struct perf_event_attr attr;
    u64 id;
    struct heap_program program;
    struct probed probed;
    struct guard guard;
    bool has_given_up;
    u64 hits;
    u64 lost;
    u64 marked_at;
    u64 reviewed_at;
    u64 swept_endings;
    u64 rate;
    u64 samples; /* since the last review */
    u64 blocks;  /* about as many as the map holds */
    unsigned doublings;
};

static void put_sample(struct heap *heap, const struct heap_shot *shot)
{
    const struct heap_head *head = &shot->head;
    u64 chain[HEAP_CHAIN + 1], regs[UNWIND_REG_COUNT], size = shot->tracked ? head->size : 0;
    size_t frames =
        heap->attr.exclude_callchain_user ? 0 : MIN(MAX(shot->chain_length, 1), HEAP_CHAIN);
    regs_from_kernel(shot->regs, regs);
    memcpy(chain + 1, shot->chain, sizeof shot->chain);
    chain[0] = PERF_CONTEXT_USER;
    chain[1] = regs[UNWIND_REG_PC] = shot->pc;
    regs[UNWIND_REG_SP] = shot->sp;
    struct sample sample = {
        .misc = PERF_RECORD_MISC_USER,
        .who = {head->pid, head->tid, head->time, heap->id, 0, (s32)shot->cpu},
        .ip = shot->pc,
        .addr = head->address,
        .period = head->weight,
        .chain = chain,
        .chain_length = frames ? frames + 1 : 0,
        .raw = {(const u8 *)(shot + 1) + shot->stack_room, shot->script_size},
        .regs_abi = PERF_SAMPLE_REGS_ABI_64,
        .regs = regs,
        .stack = {(const u8 *)(shot + 1), shot->stack_size},
        .tail = {(const u8 *)&size, sizeof size},
    };
    if (!shot->script_size)
        script_tables_see(heap->program.scripts, head->pid);
    sampler_introduce(heap->sampler, head->pid, head->time - 1);
    sample_encode(&heap->session->outlet.bytes, &heap->attr, &sample);
}

static int take_message(void *context, void *message, size_t size)
{
    struct heap *heap = context;
    struct outlet *outlet = &heap->session->outlet;
    const struct heap_head *head = message;
    const struct target *target = heap->session->target;
    if (target_is_tree(target) && target->no_children && !members_has(heap->members, head->pid))
        return 0;
    if (size < sizeof(struct heap_shot)) {
        heap->blocks -= heap->blocks > 0;
        memory_put_change(&outlet->bytes, head->pid, head->time,
                          (struct change){CHANGE_FREED, head->address, head->size});
        return 0;
    }
    heap->blocks++;
    heap->samples++;
    if (outlet_is_congested(outlet))
        sampler_add_lost(heap->sampler, 1);
    else
        put_sample(heap, message);
    return 0;
}

static void note_only_grown(const char *code, const struct error *why)
{
    char *cause = xformat("of native code there is only 'grown', and no 'held' or 'allocated': %s",
                          why->text);
    if (getenv("PERFPIPE_NOTES"))
        msg_note("%s", cause);
    note_problem(code, cause, why->fix);
    free(cause);
}

/* Probes that go one at a time take seconds to remove, and a busy target crawls meanwhile. */
static bool cannot_guard(const struct heap *heap, const struct recorder_options *options,
                         struct error *why)
{
    if (heap->program.as_sets || options->max_slowdown >= 100)
        return false;
    fail(why, EOPNOTSUPP, "this kernel removes probes too slowly to keep the slowdown bounded");
    error_fix(why, "use Linux 6.10 or later, or accept any slowdown with --max-slowdown 100");
    return true;
}

static bool is_all_covered(const struct heap *heap)
{
    const struct pids *pids = &heap->members->pids;
    size_t covered = 0;
    members_scan(heap->members);
    for (size_t i = 0; i < pids->count; i++)
        covered += objects_cover(heap->objects, pids->items[i]);
    return covered && covered == pids->count;
}

struct heap *heap_new(struct session *session, struct sampler *sampler, struct members *members,
                      struct objects *objects, const struct recorder_options *options,
                      u32 blocks_most)
{
    struct error why;
    if (session->target->kind == TARGET_ALL && !proc_in_pid_namespace()) {
        fail(&why, EINVAL, "probes are not put on a whole machine");
        error_fix(&why, "give a target, such as --pid or --container");
        note_only_grown("memory-no-probes", &why);
        return NULL;
    }
    struct heap *heap = xmalloc(sizeof *heap);
    *heap = (struct heap){
        .session = session,
        .sampler = sampler,
        .members = members,
        .objects = objects,
        .attr = waits_attr(),
        .program = {.blocks_most = blocks_most, .take = take_message, .context = heap},
        .rate = options->rate ? options->rate : RECORDER_DEFAULT_RATE};
    cpu_set_t cpus;
    pmu_target_cpus(session->target, &cpus);
    if (heap_program_load(&heap->program, &cpus, &why) || cannot_guard(heap, options, &why)) {
        if (!is_all_covered(heap))
            note_only_grown("memory-no-probes", &why);
        heap_free(heap);
        return NULL;
    }
    heap->program.controls->least_interval = INTERVAL_LEAST;
    heap->probed = (struct probed){heap->program.fd, heap->program.as_sets, .is_on = true};
    heap->marked_at = monotonic_ns();
    heap->guard = guard_new(options->max_slowdown ? options->max_slowdown : GUARD_PERCENT_USUAL,
                            heap->marked_at);
    heap->hits = heap_program_hits(&heap->program);
    note_fact("probe-ns", "%" PRIu64, heap->program.hit_ns);

    /* BPF's own event would be taken for a wait. */
    heap->attr.config = PERF_COUNT_SW_PAGE_FAULTS_MIN;
    heap->attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT;
    heap->attr.exclude_callchain_user = options->stacks == STACKS_DWARF;
    if (options->stacks == STACKS_FP)
        heap->attr.sample_type &= ~(u64)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    else if (heap->program.scripts)
        script_mark_attr(&heap->attr);
    heap->id = sampler_describe(sampler, &heap->attr, EVENT_ALLOCATED);
    sampler_describe(sampler, &heap->attr, EVENT_HELD);
    sampler_watch(sampler, heap->program.ring_fd);
    return heap;
}

void heap_hear(void *context, const struct record *record)
{
    struct heap *heap = context;
    struct comm_record comm;
    struct mmap_record mmap;
    struct task_record task;
    if (!heap)
        return;
    probed_hear(&heap->probed, record);
    if (comm_parse(record, &comm) && comm.exec)
        script_tables_forget(heap->program.scripts, comm.pid);
    else if (task_parse(record, &task) && task.pid == task.tid)
        script_tables_forget(heap->program.scripts, task.pid);
    else if (mmap_parse(record, &mmap) && mmap.inode &&
             map_find(&heap->probed.processes, (u64)mmap.pid))
        script_tables_remapped(heap->program.scripts, mmap.pid);
}

static void mark(struct heap *heap, bool watched)
{
    u64 now = monotonic_ns();
    struct change change = {watched ? CHANGE_WATCHED : CHANGE_UNWATCHED, 0, now - heap->marked_at};
    if (heap->probed.was_attached)
        memory_put_change(&heap->session->outlet.bytes, -1, now, change);
    heap->marked_at = now;
}

static void review(struct heap *heap, u64 now)
{
    guard_see_runs(&heap->guard, proc_schedstat_sum(&heap->members->pids, THREADS_LOOKED_AT));
    probed_drop_ended(&heap->probed);
    for (size_t i = 0; i < heap->members->pids.count; i++) {
        pid_t pid = heap->members->pids.items[i];
        if (objects_cover(heap->objects, pid)) {
            probed_drop(&heap->probed, pid);
            heap->met_objects = true;
        } else if (probed_add(&heap->probed, pid)) {
            script_tables_see(heap->program.scripts, pid);
        }
    }
    if (heap->probed.endings - heap->swept_endings >= ENDINGS_A_SWEEP) {
        heap->blocks = heap_program_sweep(&heap->program, &heap->probed.processes);
        heap->swept_endings = heap->probed.endings;
    }
    u64 allowed = heap->rate * (now - heap->reviewed_at) / NS_PER_SECOND;
    if (heap->samples > 2 * allowed && heap->doublings < DOUBLINGS_MAX)
        heap->doublings++;
    else if (heap->samples <= allowed / 2 && heap->doublings && heap->probed.is_on)
        heap->doublings--;
    u64 for_room = MIN(heap->blocks * DOUBLINGS_WHEN_FULL / HEAP_BLOCKS_USUAL, DOUBLINGS_WHEN_FULL);
    heap->program.controls->least_interval = (u64)INTERVAL_LEAST << MAX(heap->doublings, for_room);
    heap->samples = 0;
    heap->reviewed_at = now;
}

static void read_ring(struct heap *heap)
{
    heap_program_read(&heap->program);
    u64 lost = heap->program.controls->lost;
    sampler_add_lost(heap->sampler, lost - heap->lost);
    heap->lost = lost;
}

static void guard_target(struct heap *heap, u64 now)
{
    u64 hits = heap_program_hits(&heap->program);
    bool on = guard_charge(&heap->guard, (hits - heap->hits) * heap->program.hit_ns, now) &&
              !heap->has_given_up;
    heap->hits = hits;
    if (on == heap->probed.is_on)
        return;
    struct heap_controls *controls = heap->program.controls;
    u64 unreturned = controls->calls - controls->returns;
    mark(heap, heap->probed.is_on);
    probed_switch(&heap->probed, on);
    if (on)
        return;
    /* Those that came while the probes went are no fault. */
    controls->returns = controls->calls - unreturned;
    /* A slice would last until its last probe was gone. */
    heap->has_given_up = !heap->program.as_sets;
    heap_program_forget_calls(&heap->program);
    read_ring(heap);
    heap->blocks = heap_program_sweep(&heap->program, &(struct map){0});
    mark(heap, false);
}

u64 heap_tick(struct heap *heap)
{
    u64 now = monotonic_ns();
    if (!heap)
        return now + SESSION_TICK;
    guard_target(heap, now);
    if (now - heap->reviewed_at >= SESSION_TICK)
        review(heap, now);
    script_tables_review(heap->program.scripts);
    probed_update(&heap->probed);
    read_ring(heap);
    if (now > heap->marked_at + MARK_INTERVAL)
        mark(heap, heap->probed.is_on);
    return now + (heap->probed.is_on ? GUARD_TICK : SESSION_TICK);
}

void heap_give_way(struct heap *heap)
{
    if (heap)
        heap->rate = MAX(heap->rate / 2, 10);
}

static void note_count(const char *code, u64 count, const char *what, const char *fix)
{
    char *cause = xformat("%" PRIu64 " %s", count, what);
    if (count)
        note_problem(code, cause, fix);
    free(cause);
}

static void note_problems(const struct heap *heap)
{
    const struct heap_controls *controls = heap->program.controls;
    const struct probed *probed = &heap->probed;
    struct error why;
    if (probed->error) {
        fail(&why, probed->error,
             "an allocator's calls are missing: the kernel refused its probes: %s",
             strerror(probed->error));
        note_problem("memory-no-probes", why.text, "view with --event grown");
    } else if (!probed->was_attached && !heap->met_objects) {
        note_problem("memory-no-probes",
                     "there is only 'grown', and no 'held' or 'allocated': no malloc was found in "
                     "the target's files",
                     "if it is linked statically with one, keep its symbol table");
    }
    if (probed->left_out)
        note_problem("memory-no-probes",
                     "the target has more processes than may have probes, so 'held' and "
                     "'allocated' lack some",
                     "find the one that grows with --event grown, and record it with --pid");
    note_count("memory-map-full", controls->untracked,
               "sampled blocks found the BPF map full, and are missing from 'held'",
               "lower --rate, or record for less long");
    note_count("memory-lost-frees", controls->lost_frees,
               "frees were lost, so 'held' may blame blocks that are gone", "lower --rate");
    u64 unreturned = saturating_less(controls->calls, controls->returns);
    if (unreturned > controls->calls / 20 + 16)
        note_count("memory-no-return", unreturned,
                   "sampled calls were not seen to return, and are left out",
                   "view with --event grown");
}

void heap_stop(struct heap *heap)
{
    if (!heap)
        return;
    /* A block that comes while the probes go might be freed unseen. */
    read_ring(heap);
    mark(heap, heap->probed.is_on);
    note_problems(heap);
    probed_switch(&heap->probed, false);
}

void heap_free(struct heap *heap)
{
    if (!heap)
        return;
    probed_free(&heap->probed);
    heap_program_free(&heap->program);
    free(heap);
}
