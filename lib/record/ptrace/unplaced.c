#include "record/ptrace/unplaced.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/msg.h"
#include "base/notes.h"

enum {
    WARNING_PERCENT = 10,
    WARNING_MS = 100,
};

static const char *const phrases[UNPLACED_CAUSES] = {
    [UNPLACED_BRIEF] = "threads that ran too briefly for ptrace to meet them",
    [UNPLACED_IN_CALL] = "system calls that ptrace could not stop safely",
    [UNPLACED_NOT_PREEMPTED] = "threads that the scheduler did not let ptrace preempt",
    [UNPLACED_OTHER_CPU] = "threads on CPUs where the recorder may not run",
    [UNPLACED_REAL_TIME] = "real-time threads, which ptrace cannot preempt",
    [UNPLACED_CHILDREN] = "threads with a busy child, whose end ptrace could make another feel",
    [UNPLACED_MAKES_CALLS] = "threads that make system calls, which this kernel cannot stop safely",
    [UNPLACED_REFUSED] = "threads that could not be traced",
    [UNPLACED_NO_STOP] = "threads that did not stop when ptrace asked",
    [UNPLACED_SLOW_READER] = "threads left alone while the stream's reader was behind",
};

void unplaced_note(const struct unplaced *unplaced)
{
    u64 times[UNPLACED_CAUSES];
    u64 missing = unplaced->charged - MIN(unplaced->placed, unplaced->charged);
    u64 rest = missing;
    size_t largest = UNPLACED_BRIEF;
    for (size_t cause = UNPLACED_CAUSES; cause-- > 0;) {
        times[cause] = cause == UNPLACED_BRIEF ? rest : MIN(unplaced->by_cause[cause], rest);
        rest -= times[cause];
    }
    for (size_t cause = 0; cause < UNPLACED_CAUSES; cause++) {
        if (times[cause])
            note_fact("unsampled", "%" PRIu64 " %s", times[cause], phrases[cause]);
        if (times[cause] > times[largest])
            largest = cause;
    }
    if (!getenv("PERFPIPE_NOTES") && missing >= WARNING_MS * NS_PER_MS &&
        missing > unplaced->charged / 100 * WARNING_PERCENT)
        msg_warn("%.0f%% of the target's CPU time is in no sample, mostly that of %s",
                 100.0 * (double)missing / (double)unplaced->charged, phrases[largest]);
}
