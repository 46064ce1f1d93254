#include "record/locks/filter.h"

#include <errno.h>
#include <stdlib.h>

#include "base/notes.h"
#include "record/builtin/waits.h"
#include "record/locks/blame.h"
#include "record/locks/kinds.h"
#include "record/locks/mark.h"
#include "stream/sideband.h"

enum {
    FRAMES_MOST = 4000, /* on each side, so that both fit one record */
    WORTH_SAYING_PERCENT = 10,
};

#define TIME_MAX ((u64)1 << 60)

struct filter {
    struct reader *reader;
    struct tasks *tasks;
    struct relay relay;
    struct lock_judge judge;
    struct blame blame;
    bool has_releases;
    u64 unknown_ns;
    u64 latest;       /* the time so far */
    u64 round_latest; /* that, at the last round that was passed on */
};

static bool is_blocked_time(const struct stream_event *event)
{
    return strcmp(event->name, EVENT_BLOCKED) == 0;
}

static bool is_marked(const struct stream_event *event)
{
    return (event->attr.sample_type & LOCK_MARK_FIELDS) == LOCK_MARK_FIELDS;
}

static int begin(struct filter *filter, struct error *err)
{
    const struct stream_header *header = reader_header(filter->reader);
    const struct stream_event *event = NULL;
    for (size_t i = 0; i < header->event_count; i++)
        event = is_blocked_time(header->events[i]) ? header->events[i] : event;
    if (!event || event->attr.sample_type & PERF_SAMPLE_STACK_USER) {
        fail(err, EINVAL, "cannot find locks in '%s': %s", reader_name(filter->reader),
             event ? "its stacks have not been walked" : "it holds no blocked time");
        error_fix(err, "record with 'offcpurec --locks | idinject | stackwalk'");
        return -EINVAL;
    }
    filter->has_releases = is_marked(event);
    struct perf_event_attr *attr = &filter->relay.wait_attr;
    *attr = waits_attr();
    attr->sample_type &= ~(u64)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    attr->sample_regs_user = attr->sample_stack_user = 0;
    attr->use_clockid = event->attr.use_clockid;
    attr->clockid = event->attr.clockid;
    struct buf described = {0};
    header_encode_event(&described, attr, EVENT_LOCKED, &(u64){ID_BLOCKED}, 1);
    buf_add(&described, filter->relay.out.data, filter->relay.out.size);
    writer_bytes(filter->relay.writer, described.data, described.size);
    buf_free(&described);
    filter->relay.out.size = 0;
    filter->relay.begun = true;
    return 0;
}

/* The kernel's frames are those of any futex. */
static struct buf user_chain(const struct sample *sample)
{
    struct buf chain = {0};
    for (struct frames frames = frames_of(sample);
         chain.size < FRAMES_MOST * sizeof(u64) && frames_next(&frames);) {
        if (frames.kernel || frames.guest)
            continue;
        if (!chain.size || !frames.is_return)
            buf_u64(&chain, PERF_CONTEXT_USER);
        buf_u64(&chain, frames.address);
    }
    return chain;
}

static void take_sample(struct filter *filter, const struct record *record)
{
    struct sample sample;
    if (!is_blocked_time(record->event) || !sample_parse(record, &sample) ||
        sample.who.time >= TIME_MAX || sample.period >= TIME_MAX)
        return;
    struct lock_mark mark = {0};
    struct cursor tail = cursor_of(sample.tail.data, sample.tail.size);
    if (is_marked(record->event))
        cursor_copy(&tail, &mark, sizeof mark);
    const struct process *process = tasks_sampled_thread(filter->tasks, &sample)->process;
    enum lock_kind kind =
        sample.period ? lock_judge_wait(&filter->judge, process, &sample) : LOCK_SHARED_WORD;
    filter->unknown_ns += kind == LOCK_UNKNOWN ? sample.period : 0;
    if (kind == LOCK_IDLE || kind == LOCK_UNKNOWN)
        return;
    struct lock_event event = {
        .who = sample.who,
        .misc = (sample.misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | PERF_RECORD_MISC_USER,
        .own_word = kind == LOCK_OWN_WORD,
        .futex = mark.futex,
        .length = sample.period,
        .step = (u64)1 << (mark.woken_and_shift & LOCK_SHIFT_MASK),
        .woken = mark.woken_and_shift & ~LOCK_SHIFT_MASK,
        .chain = user_chain(&sample),
    };
    event.who.cpu = MAX(event.who.cpu, 0);
    if (event.chain.size)
        blame_add(&filter->blame, &event);
    blame_advance(&filter->blame, sample.who.time);
}

/* A wait is written seconds after it began. A round must not let readers past it before then: they
 * would name it by later mappings, and a JIT's change all the time. */
static bool may_end_round(struct filter *filter)
{
    blame_advance(&filter->blame, filter->latest);
    if (blame_oldest(&filter->blame) <= filter->round_latest)
        return false;
    filter->round_latest = filter->latest;
    return true;
}

static void take(struct filter *filter, const struct record *record)
{
    struct task_record task;
    struct comm_record comm;
    filter->latest = MAX(filter->latest, MIN(record->time, TIME_MAX));
    if (record->type == RECORD_FINISHED_ROUND && !may_end_round(filter))
        return;
    if (record->type == PERF_RECORD_SAMPLE) {
        take_sample(filter, record);
        return;
    }
    /* A program's waits must not come after its end. */
    if (record->type == PERF_RECORD_EXIT && task_parse(record, &task) && task.pid == task.tid)
        blame_end(&filter->blame, task.pid);
    else if (record->misc & PERF_RECORD_MISC_COMM_EXEC && comm_parse(record, &comm))
        blame_end(&filter->blame, comm.pid);
    tasks_apply(filter->tasks, record);
    relay_record(&filter->relay, record);
}

static void note_gaps(const struct filter *filter)
{
    const struct blame *blame = &filter->blame;
    char *cause = NULL;
    if (!filter->has_releases) {
        note_problem("no-holders", "the stacks are the waiters' alone: only BPF sees the holders",
                     "record with CAP_BPF and CAP_PERFMON, no --recorder, and a --max-memory that "
                     "has room for BPF; 'collect doctor' shows what works here");
    } else if (blame->alone_ns > blame->waited_ns / 100 * WORTH_SAYING_PERCENT) {
        cause = xformat("%.0f%% of the waiting has no holder: its lock was not released before a "
                        "timeout or the stop, or was released by another process",
                        100 * (double)blame->alone_ns / (double)blame->waited_ns);
        note_problem("no-holders", cause,
                     "record for longer; if the waits never end, look for a deadlock among them");
        free(cause);
    }
    if (filter->unknown_ns > blame->waited_ns / 100 * WORTH_SAYING_PERCENT) {
        cause = xformat("%.2f s of waits are left out: their stacks lack the names that tell a "
                        "lock from a wait for work",
                        (double)filter->unknown_ns / NS_PER_SECOND);
        note_problem("unknown-waits", cause, "record with --off-cpu, which keeps every wait");
        free(cause);
    }
}

int locktime_filter(struct reader *reader, struct writer *writer, const char *store,
                    struct error *err)
{
    struct filter filter = {.reader = reader, .tasks = tasks_new(), .relay = {.writer = writer}};
    const struct symbolize_options options = {.store = store,
                                              .without_tier = runtime_name_without_tier};
    filter.judge.symbolizer = symbolizer_new(filter.tasks, &options);
    filter.blame.relay = &filter.relay;
    reader_sort(reader);

    int status = READ_RECORD;
    while (status > READ_END && !writer_failed(writer)) {
        struct record record;
        status = reader_next(reader, &record, err);
        bool opened = status == READ_END || (status > 0 && record.type < RECORD_USER_START);
        if (opened && !filter.relay.begun && begin(&filter, err) < 0)
            status = -EINVAL;
        if (status == READ_RECORD)
            take(&filter, &record);
    }
    if (status == READ_END) {
        blame_end(&filter.blame, -1);
        writer_round(writer);
        note_gaps(&filter);
    }
    blame_free(&filter.blame);
    lock_judge_free(&filter.judge);
    symbolizer_free(filter.judge.symbolizer);
    relay_free(&filter.relay);
    tasks_free(filter.tasks);
    return MIN(status, 0);
}
