#include "record/waits/filter.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "base/notes.h"
#include "record/pmu/host.h"
#include "record/waits/live.h"
#include "stream/sideband.h"
#include "stream/sorter.h"

enum {
    SORT_BUDGET = 24 << 20,
    QUIET_MS = 200, /* after which a recorder has nothing older to send */
    RECORDS_BETWEEN_LOOKS = 256,
};

/* Only the ledger needs time order. Everything else passes at once, since the next stage must hear
 * of a mapping before its process is gone. */
struct filter {
    struct reader *reader;
    const struct target *target;
    struct relay relay;
    struct ledger ledger;
    struct live live;
    struct sorter *sorter;
    u64 latest;
    u64 round_latest;
    u64 heard_latest; /* `latest` when it was last seen to have moved, */
    u64 heard_at;     /* and our own clock then */
};

static void apply_released(struct filter *filter)
{
    struct record record;
    while (sorter_next(filter->sorter, &record))
        ledger_apply(&filter->ledger, &record);
}

static void apply_all(struct filter *filter)
{
    sorter_release_all(filter->sorter);
    apply_released(filter);
}

static int begin(struct filter *filter, struct error *err)
{
    struct error why;
    const struct stream_header *header = reader_header(filter->reader);
    int status = relay_begin(&filter->relay, header, &why);
    const struct perf_event_attr *attr = &filter->relay.wait_attr;
    if (status == 0 && filter->target && (!attr->use_clockid || attr->clockid != CLOCK_MONOTONIC)) {
        status = fail(&why, EINVAL, "--live needs times of the monotonic clock");
        error_fix(&why, "add '-k mono' to perf record");
    }
    if (status < 0) {
        fail(err, -status, "cannot find waits in '%s': %s", reader_name(filter->reader), why.text);
        error_fix(err, "%s", why.fix);
    }
    return status;
}

static bool is_polling(const struct filter *filter)
{
    return filter->live.peeker && !filter->relay.has_switch_stacks;
}

static void find_recorder_running(struct filter *filter)
{
    if (!filter->target || filter->live.peeker)
        return;
    live_begin(&filter->live, &filter->ledger, filter->target);
    if (is_polling(filter))
        reader_set_idle(filter->reader, LIVE_LOOK_MS);
}

static void keep_time(struct filter *filter)
{
    if (filter->latest != filter->heard_latest) {
        filter->heard_latest = filter->latest;
        filter->heard_at = monotonic_ns();
    }
    if (filter->ledger.reads_delays)
        live_read_delays(&filter->live, &filter->ledger, false);
    if (is_polling(filter))
        live_look(&filter->live, &filter->ledger);
}

static void hold(struct filter *filter, const struct record *record)
{
    if (!record->time)
        return;
    sorter_add(filter->sorter, record);
    apply_released(filter);
}

static void take_round(struct filter *filter)
{
    sorter_round(filter->sorter);
    apply_released(filter);
    /* The sorter knows only its own records' times, and may still hold some from before this. */
    u64 margin = QUIET_MS * NS_PER_MS;
    if (filter->round_latest > margin)
        ledger_advance(&filter->ledger, filter->round_latest - margin);
    filter->round_latest = filter->latest;
    keep_time(filter);
}

static void take(struct filter *filter, const struct record *record)
{
    struct sample sample;
    struct ledger *ledger = &filter->ledger;
    filter->latest = MAX(filter->latest, record->time);
    if (!filter->target && record->time &&
        (!ledger->first_time || record->time < ledger->first_time))
        ledger->first_time = record->time;
    if (record->type == RECORD_FINISHED_ROUND || record->type == RECORD_FINISHED_INIT)
        find_recorder_running(filter);
    if (record->type == RECORD_FINISHED_ROUND)
        take_round(filter);

    if (record->type == PERF_RECORD_SAMPLE) {
        if (relay_is_switch_event(record->event))
            hold(filter, record);
        else if (sample_parse(record, &sample))
            relay_sample(&filter->relay, record->event, &sample);
        return;
    }
    if (ledger_wants(record))
        hold(filter, record);
    if (record->type != PERF_RECORD_SWITCH && record->type != PERF_RECORD_SWITCH_CPU_WIDE)
        relay_record(&filter->relay, record);
}

static void take_silence(struct filter *filter)
{
    if (!filter->relay.begun)
        return;
    /* An old perf gives no other sign that it runs. */
    find_recorder_running(filter);
    keep_time(filter);
    if (monotonic_ns() - filter->heard_at >= QUIET_MS * NS_PER_MS)
        apply_all(filter);
}

/* The recorder stopped about now, less however far behind it we are. */
static u64 end_time(struct filter *filter)
{
    keep_time(filter);
    if (!filter->target)
        return filter->latest;
    u64 now = monotonic_ns();
    return filter->latest ? filter->latest + (now - filter->heard_at) : now;
}

static void note_missing_stacks(const struct filter *filter)
{
    const struct ledger *ledger = &filter->ledger;
    double total = (double)MAX(ledger->blocked_ns, 1);
    double none = 100 * (double)ledger->stackless_ns / total;
    double borrowed = 100 * (double)ledger->borrowed_ns / total;
    struct error why;
    if (!filter->relay.has_switch_stacks) {
        fail(&why, EACCES,
             "the kernel's side was not recorded, so the times of waits come from switch records, "
             "and their kernel stacks are missing: %.0f%% of blocked time has no stack, and %.0f%% "
             "has that of a similar wait",
             none, borrowed);
        host_fix_capability(&why, "PERFMON", "kernel.perf_event_paranoid=1");
    } else if (none >= 1 && filter->live.refusal) {
        fail(&why, EACCES,
             "%.0f%% of blocked time has no stack: those threads were asleep when the recording "
             "began, and their memory may not be read",
             none);
        host_fix_capability(&why, "SYS_PTRACE", NULL);
    } else if (none >= 5) {
        fail(
            &why, ENODATA,
            "%.0f%% of blocked time has no stack: those waits began before the recording, or their "
            "samples were lost",
            none);
        error_fix(&why, filter->target ? "use --off-cpu where BPF is allowed, or --stacks fp"
                                       : "run waittime --live while recording");
    } else {
        return;
    }
    note_problem("no-wait-stacks", why.text, why.fix);
}

static bool ends_opening(const struct record *record)
{
    return record->type < RECORD_USER_START || record->type == RECORD_FINISHED_ROUND ||
           record->type == RECORD_FINISHED_INIT;
}

static int run(struct filter *filter, struct error *err)
{
    for (u64 count = 1; !writer_failed(filter->relay.writer); count++) {
        struct record record;
        int status = reader_next(filter->reader, &record, err);
        if (status == READ_IDLE) {
            take_silence(filter);
            continue;
        }
        if (status < 0)
            return status;
        bool opened = status == READ_END || ends_opening(&record);
        if (opened && !filter->relay.begun && begin(filter, err) < 0)
            return -EINVAL;
        if (status == READ_END)
            break;
        take(filter, &record);
        if (count % RECORDS_BETWEEN_LOOKS == 0)
            keep_time(filter);
    }
    return 0;
}

int waittime_filter(struct reader *reader, struct writer *writer, const struct target *live,
                    bool off_cpu, struct error *err)
{
    struct filter filter = {
        .reader = reader,
        .target = live,
        .relay = {.writer = writer, .off_cpu = off_cpu},
        .ledger = {.relay = &filter.relay},
        .sorter = sorter_new(SORT_BUDGET),
    };
    reader_set_idle(reader, live ? QUIET_MS : 0);
    int status = run(&filter, err);
    if (filter.relay.begun) {
        u64 end = end_time(&filter);
        apply_all(&filter);
        live_read_delays(&filter.live, &filter.ledger, true);
        ledger_finish(&filter.ledger, end);
        writer_round(writer);
    }
    if (status == 0)
        note_missing_stacks(&filter);
    sorter_free(filter.sorter);
    live_free(&filter.live);
    ledger_free(&filter.ledger);
    relay_free(&filter.relay);
    return status;
}
