#include "record/budget/watch.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/notes.h"
#include "record/audit/audit.h"
#include "record/session.h"

#define AUDIT_PAUSE_NS (200 * NS_PER_MS)

static volatile sig_atomic_t signalled;

static void take_signal(int signal_number)
{
    signalled = signal_number;
}

void watch_catch_signals(struct watch *watch)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction old;
        if (signals[i] != SIGTERM &&
            (sigaction(signals[i], NULL, &old) < 0 || old.sa_handler == SIG_IGN))
            continue;
        sigaction(signals[i], &(struct sigaction){.sa_handler = take_signal}, NULL);
        sigaddset(&caught, signals[i]);
    }
    sigprocmask(SIG_BLOCK, &caught, &watch->while_waiting);
    sigdelset(&watch->while_waiting, SIGTERM);
}

static void note_budget(const char *what, u64 after_ns, const struct error *why)
{
    char *cause = xformat("%s after %.1f s: %s", what, (double)after_ns / NS_PER_SECOND, why->text);
    note_problem("budget", cause, why->fix);
    free(cause);
}

static enum watch_end govern(struct watch *watch, struct audit *audit)
{
    static const enum watch_end ends[] = {
        [ENDING_NONE] = WATCH_OTHER_ENDED,
        [ENDING_TARGET] = WATCH_TARGET_ENDED,
        [ENDING_TIME] = WATCH_TIME_UP,
        [ENDING_OTHER] = WATCH_OTHER_ENDED,
    };
    struct governor *governor = &watch->governor;
    enum ending ending;
    for (unsigned steps = 0;
         (ending = endings_check(&watch->endings)) == ENDING_NONE && !signalled;) {
        enum ruling ruling = governor_check(governor);
        u64 elapsed = governor->checked - governor->began;
        if (ruling == RULING_STOP) {
            note_budget("the recording stopped early,", elapsed, &governor->why);
            return WATCH_BUDGET;
        }
        if (ruling == RULING_GIVE_WAY && kill(watch->recorder, SIGUSR1) == 0 && !steps++)
            note_budget("the recorder went on to smaller or fewer samples", elapsed,
                        &governor->why);
        if (audit)
            audit_tick(audit);
        endings_pause(&watch->endings, MIN(governor->pause_ns, AUDIT_PAUSE_NS),
                      &watch->while_waiting);
    }
    return ends[ending];
}

enum watch_end watch_recording(struct watch *watch)
{
    const struct target *target = watch->endings.target;
    session_shorten_slice(NS_PER_MS);
    watch->governor.can_give_way = watch->recorder;
    governor_begin(&watch->governor, getppid(), &target->pids);
    struct audit *audit = NULL;
    if (watch->audit_fd >= 0) {
        audit = audit_begin(target);
        write_all(watch->audit_fd, "ready\n", 6);
        close(watch->audit_fd);
    }
    enum watch_end end = govern(watch, audit);
    if (audit)
        audit_end(audit);
    governor_free(&watch->governor);
    return end;
}

enum watch_end watch_saving(struct watch *watch, pid_t job)
{
    struct governor *governor = &watch->governor;
    enum watch_end end = WATCH_OTHER_ENDED;
    session_shorten_slice(NS_PER_MS);
    governor_begin(governor, getppid(), &(struct pids){0});
    while (end != WATCH_BUDGET && endings_check(&watch->endings) == ENDING_NONE) {
        if (governor_check_saving(governor) == RULING_STOP) {
            /* The job ignores the usual signals, and after this one no half archive is left. */
            signal_tree(job, SIGUSR2);
            msg_error("saving was given up, so that the target keeps its memory: %s",
                      governor->why.text);
            end = WATCH_BUDGET;
        }
        endings_pause(&watch->endings, governor->pause_ns, NULL);
    }
    governor_free(governor);
    return end;
}
