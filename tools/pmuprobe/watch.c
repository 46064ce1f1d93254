/* `pmuprobe watch`: a recorder that loses its counter just gets no samples, and does not know. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#include "base/notes.h"
#include "pmuprobe.h"

#define ROUND_NS (250 * NS_PER_MS)

static void note_loss(u64 after_ns, pid_t recorder)
{
    struct error why;
    enum pmu_status status = pmu_explain_busy(recorder, &why);
    char *cause =
        xformat("counters were lost %.1f s into the recording, so samples are missing: %s",
                (double)after_ns / NS_PER_SECOND, why.text);
    note_problem(pmu_status_name(status), cause,
                 "record with --event cpu-clock, which needs no counter, or stop the holder");
    free(cause);
}

int pmuprobe_watch(const struct pmuprobe_options *options)
{
    struct pmu_probe probe;
    sigset_t stop;
    u64 start = monotonic_ns();
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGHUP);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);

    /* Cycles fit on any counter, so they do not compete with the event that is being recorded. */
    if (pmu_probe_name(NULL, "cycles:u", &probe) != PMU_OK)
        return msg_report(&probe.why);
    bool lost = false, ending = false;
    /* A recorder's watcher stays to the end, so that its pid is still its own when it is stopped.
     */
    for (unsigned round = 0; !ending && (options->recorder || !lost); round++) {
        ending = sigtimedwait(&stop, NULL, &(struct timespec){.tv_nsec = ROUND_NS}) > 0;
        if (!lost && (lost = pmu_is_starved(&probe.event, round)))
            note_loss(monotonic_ns() - start, options->recorder);
    }
    pmu_event_free(&probe.event);
    return lost;
}
