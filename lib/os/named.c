#include "os/named.h"

#include <errno.h>
#include <stdlib.h>

#include "base/nearest.h"
#include "base/text.h"
#include "os/program.h"
#include "os/target.h"

enum {
    DEPTH_MAX = 4096,
    /* A process can change its title at any time, and mostly does so as it starts. */
    LISTINGS_A_READING = 32,
};

#define STARTING_NS (2 * NS_PER_SECOND)

/* A recording also has a `collect` that detached it, and others that ask about it or stop it. */
static bool is_ours(pid_t pid, const struct program_names *names)
{
    struct proc_stat stat;
    if (names->script && strcmp(path_leaf(names->script), "collect") == 0 &&
        ends_with(names->paths.items[0], "sh"))
        return true;
    for (int depth = 0; depth < DEPTH_MAX && pid > 0; depth++, pid = stat.parent) {
        if (target_is_collector(pid))
            return true;
        if (proc_stat(pid, &stat) < 0)
            break;
    }
    return false;
}

enum match named_match(const struct named *named, pid_t pid)
{
    struct program_names names;
    enum match match = program_names_read(pid, &names) ? MATCH_NO : MATCH_UNKNOWN;
    for (size_t i = 0; i < named->wanted.count; i++)
        if (program_is_called(&names, named->wanted.items[i]))
            match = is_ours(pid, &names) ? MATCH_NO : MATCH_YES;
    program_names_free(&names);
    return match;
}

bool named_has_comm(const struct named *named, const char *comm)
{
    for (size_t i = 0; i < named->wanted.count; i++)
        if (strcmp(named->wanted.items[i], comm) == 0)
            return true;
    return false;
}

static bool is_program(pid_t pid, struct proc_stat *stat)
{
    return proc_stat(pid, stat) == 0 && proc_stat_alive(stat) && !stat->kernel_thread;
}

/* It changes with an exec, a new name or a reused pid. Its lowest bit is 0. */
static u64 digest(const struct proc_stat *stat)
{
    u64 sum = stat->start_ticks * 31 + stat->stack_start + stat->forked_only;
    for (const char *at = stat->comm; *at; at++)
        sum = sum * 131 + (u8)*at;
    return sum << 1;
}

void named_list(struct named *named, struct pids *out)
{
    struct pids all = {0};
    struct map known = {0};
    struct proc_stat stat;
    u64 now = monotonic_ns();
    named->listings++;
    proc_all(&all);
    for (size_t i = 0; i < all.count; i++) {
        pid_t pid = all.items[i];
        if (!is_program(pid, &stat))
            continue;
        const struct map_slot *old = map_find(&named->known, (u64)pid);
        bool holds = old && (old->number & ~1ULL) == digest(&stat) &&
                     (named->listings + (u64)pid) % LISTINGS_A_READING &&
                     proc_start_monotonic_ns(&stat) + STARTING_NS < now;
        enum match match = holds ? (enum match)(old->number & 1) : named_match(named, pid);
        if (match != MATCH_UNKNOWN)
            map_put(&known, (u64)pid)->number = digest(&stat) | match;
        if (match == MATCH_YES)
            pids_add(out, pid);
    }
    map_free(&named->known);
    named->known = known;
    pids_free(&all);
}

static int check_name(const char *wanted, struct error *err)
{
    struct pids all = {0};
    struct nearest nearest = {.wanted = path_leaf(wanted)};
    struct proc_stat stat;
    bool found = false;
    proc_all(&all);
    for (size_t i = 0; i < all.count && !found; i++) {
        struct program_names names;
        program_names_read(all.items[i], &names);
        if (is_program(all.items[i], &stat) && !is_ours(all.items[i], &names)) {
            found = program_is_called(&names, wanted);
            nearest_offer(&nearest, program_name(&names));
            nearest_offer(&nearest, names.comm);
        }
        program_names_free(&names);
    }
    char *choices = nearest_take(&nearest);
    if (!found) {
        fail(err, ESRCH, "cannot find a process named '%s'", wanted);
        if (*choices)
            error_fix(err, "the nearest names are %s", choices);
        else
            error_fix(err, "no other process is in sight: run this in the target's container");
    }
    free(choices);
    pids_free(&all);
    return found ? 0 : -ESRCH;
}

int named_check(const struct named *named, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < named->wanted.count && status == 0; i++)
        status = check_name(named->wanted.items[i], err);
    return status;
}

void named_free(struct named *named)
{
    words_free(&named->wanted);
    map_free(&named->known);
}
