#include "os/endings.h"

#include <sys/syscall.h>
#include <unistd.h>

#define POLLING_PAUSE_NS (100 * NS_PER_MS)

bool endings_add(struct endings *endings, pid_t pid)
{
    if (endings->other_count == ENDINGS_MAX)
        return false;
    endings->others[endings->other_count++].pid = pid;
    return true;
}

static bool has_ended(pid_t pid, u64 *start_ticks)
{
    struct proc_stat stat;
    if (proc_stat(pid, &stat) < 0 || !proc_stat_alive(&stat))
        return true;
    if (!*start_ticks)
        *start_ticks = stat.start_ticks;
    return *start_ticks != stat.start_ticks;
}

static bool resolve_living(struct target *target)
{
    if (target->kind == TARGET_PIDS) {
        size_t kept = 0;
        for (size_t i = 0; i < target->pids.count; i++)
            if (proc_alive(target->pids.items[i]))
                target->pids.items[kept++] = target->pids.items[i];
        target->pids.count = kept;
        if (!kept)
            return false;
    }
    return target_resolve(target, NULL) == 0;
}

static void add_alarm(struct endings *endings, pid_t pid)
{
    int fd = endings->alarm_count < ENDINGS_MAX ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    if (fd < 0)
        endings->lacks_alarm = true;
    else
        endings->alarms[endings->alarm_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

void endings_begin(struct endings *endings, struct target *target, u64 duration_ns)
{
    endings->began = monotonic_ns();
    endings->duration_ns = duration_ns;
    endings->target = target;
    endings->living = resolve_living(target);
    for (size_t i = 0; i < endings->other_count; i++)
        add_alarm(endings, endings->others[i].pid);
    for (size_t i = 0; i < target->pids.count; i++)
        add_alarm(endings, target->pids.items[i]);
}

enum ending endings_check(struct endings *endings)
{
    for (size_t i = 0; i < endings->other_count && !endings->is_quiet; i++)
        if (has_ended(endings->others[i].pid, &endings->others[i].start_ticks))
            return ENDING_OTHER;
    if (!endings->living || target_gone(endings->target))
        return ENDING_TARGET;
    bool time_is_up =
        endings->duration_ns && monotonic_ns() - endings->began >= endings->duration_ns;
    return time_is_up ? ENDING_TIME : ENDING_NONE;
}

void endings_pause(struct endings *endings, u64 most_ns, const sigset_t *mask)
{
    u64 elapsed = monotonic_ns() - endings->began, pause = most_ns;
    /* A short wait is answered promptly, and a long one costs next to nothing. */
    if (endings->lacks_alarm || endings->target->kind == TARGET_CGROUP)
        pause = MIN(pause, MIN(elapsed / 8 + NS_PER_MS, POLLING_PAUSE_NS));
    if (endings->duration_ns)
        pause = MIN(pause, saturating_less(endings->duration_ns, elapsed));
    struct timespec limit = {(time_t)(pause / NS_PER_SECOND), (long)(pause % NS_PER_SECOND)};
    ppoll(endings->alarms, endings->alarm_count, &limit, mask);
    endings->is_quiet = !endings->lacks_alarm;
    for (size_t i = 0; i < endings->alarm_count; i++) {
        if (endings->alarms[i].revents)
            endings->alarms[i].fd = -1;
        endings->is_quiet &= endings->alarms[i].fd >= 0;
    }
}

void signal_tree(pid_t pid, int signal_number)
{
    struct pids tree = {0};
    pids_add(&tree, pid);
    target_add_descendants(&tree);
    kill(pid, signal_number);
    for (size_t i = 0; i < tree.count; i++)
        if (tree.items[i] != pid)
            kill(tree.items[i], signal_number);
    pids_free(&tree);
}
