#include "record/waits/live.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    THREADS_A_LOOK = 8,
    THREADS_A_READING = 200,
    GLIMPSE_BYTES_MAX = 64 << 20,
};

#define READING_INTERVAL (100 * NS_PER_MS)

static void read_delay(struct account *account)
{
    struct proc_schedstat stat = proc_schedstat(account->tid);
    if (!stat.runs)
        return;
    account->delays.reading = stat.queued;
    account->delays.read_at = monotonic_ns();
}

static void glimpse(struct live *live, struct ledger *ledger, struct account *account)
{
    struct sample sample;
    u64 begin = monotonic_ns();
    int status = peek_thread(live->peeker, account->pid, account->tid, &sample);
    if (status == 0)
        ledger_glimpse(ledger, &sample, begin, monotonic_ns());
    if (status == -EACCES || status == -EPERM)
        live->refusal = -status;
    account->unreadable = status < 0 && status != -EAGAIN;
    if (status < 0)
        account->runs = 0;
}

static void assume_threads(struct live *live, struct ledger *ledger, pid_t pid)
{
    struct pids threads = {0};
    proc_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        pid_t tid = threads.items[i];
        struct proc_stat stat;
        if (proc_thread_stat(pid, tid, &stat) < 0 || stat.state == 'Z' || stat.state == 'X')
            continue;
        ledger_assume(ledger, pid, tid, stat.cpu, stat.state != 'R', monotonic_ns());
        struct account *account = map_get(&ledger->accounts, (u32)tid);
        if (stat.state != 'R' && ledger->glimpse_bytes < GLIMPSE_BYTES_MAX)
            glimpse(live, ledger, account);
        read_delay(account);
    }
    pids_free(&threads);
}

void live_begin(struct live *live, struct ledger *ledger, const struct target *target)
{
    struct pids pids = {0};
    live->peeker = peeker_new();
    ledger->reads_delays = proc_schedstat(getpid()).runs > 0;
    target_members(target, &pids);
    for (size_t i = 0; i < pids.count; i++)
        assume_threads(live, ledger, pids.items[i]);
    pids_free(&pids);
}

static bool has_run(struct account *account)
{
    u64 before = account->runs;
    account->runs = proc_schedstat(account->tid).runs;
    return !account->runs || account->runs != before;
}

static bool is_worth_a_look(const struct account *account, u64 now)
{
    /* The ledger is a little behind, but it will tell when a long sleeper has woken. */
    bool sleeper =
        account->activity == ACTIVITY_BLOCKED && (account->stack.size || account->glimpses) &&
        now - account->began > NS_PER_SECOND && now - account->looked_at < NS_PER_SECOND / 4;
    return !sleeper && !account->unreadable && account->activity != ACTIVITY_DEAD;
}

void live_look(struct live *live, struct ledger *ledger)
{
    u64 now = monotonic_ns();
    if (now < live->next_look || ledger->glimpse_bytes >= GLIMPSE_BYTES_MAX)
        return;
    live->next_look = now + LIVE_LOOK_MS * NS_PER_MS;
    const struct map *accounts = &ledger->accounts;
    for (size_t step = 0, looked = 0; step < accounts->capacity && looked < THREADS_A_LOOK;
         step++) {
        const struct map_slot *slot = &accounts->slots[live->place++ % accounts->capacity];
        struct account *account = slot->pointer;
        if (!slot->used || !is_worth_a_look(account, now))
            continue;
        looked++;
        account->look_gap = account->looked_at ? now - account->looked_at : 0;
        account->looked_at = now;
        if (has_run(account))
            glimpse(live, ledger, account);
    }
}

void live_read_delays(struct live *live, struct ledger *ledger, bool last)
{
    u64 now = monotonic_ns();
    if (now < live->next_reading && !last)
        return;
    live->next_reading = now + READING_INTERVAL;
    size_t left = last ? SIZE_MAX : THREADS_A_READING;
    MAP_EACH(slot, &ledger->sleepy)
    {
        struct account *account = map_get(&ledger->accounts, slot->key);
        if (left && account && account->delays.count && !account->delays.read_at) {
            read_delay(account);
            left--;
        }
    }
}

void live_free(struct live *live)
{
    peeker_free(live->peeker);
}
