#include "target/target.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "base/text.h"
#include "procfs/cgroup.h"
#include "target/group.h"

static int add_pids(struct target *target, const char *list, struct error *err)
{
    char *copy = xstrdup(list);
    int status = 0;
    for (char *rest = copy, *item; status == 0 && (item = strsep(&rest, ","));) {
        u64 pid;
        if (parse_u64(item, &pid) && pid > 0 && pid <= INT_MAX)
            pids_add(&target->pids, (pid_t)pid);
        else
            status = fail(err, EINVAL, "option '--pid' needs process ids, not '%s'", list);
    }
    free(copy);
    return status;
}

int target_option(struct target *target, int option, const char *value, struct error *err)
{
    bool more_pids = option == TARGET_OPTION_PID && target->kind == TARGET_PIDS;
    if (target->kind != TARGET_ALL && !more_pids)
        return fail(err, EINVAL, "give only one of --pid, --cgroup and --container");
    if (option == TARGET_OPTION_PID) {
        target->kind = TARGET_PIDS;
        return add_pids(target, value, err);
    }
    bool is_cgroup = option == TARGET_OPTION_CGROUP;
    if (!*value)
        return fail(err, EINVAL, "option '--%s' needs a value", is_cgroup ? "cgroup" : "container");
    target->kind = TARGET_CGROUP;
    *(is_cgroup ? &target->cgroup : &target->container) = xstrdup(value);
    return 0;
}

/* A /proc of another pid namespace would describe other processes under our targets' numbers. */
static int check_proc(struct error *err)
{
    char self[32] = "";
    u64 pid;
    if (readlink("/proc/self", self, sizeof self - 1) > 0 && parse_u64(self, &pid) &&
        pid == (u64)getpid())
        return 0;
    fail(err, ENOENT, "cannot look at processes: /proc is not mounted for this pid namespace");
    error_fix(err, "mount -t proc proc /proc");
    return -ENOENT;
}

static int resolve_pid(pid_t *pid, struct error *err)
{
    struct proc_status status;
    int result = proc_status(*pid, &status);
    if (result == -ESRCH) {
        fail(err, ESRCH, "cannot record pid %d: no such process", *pid);
        error_fix(err, "give the pid that ps shows here: a container numbers its own processes");
        return result;
    }
    if (result < 0)
        return fail_errno(err, "cannot look at pid %d", *pid);
    *pid = status.process;
    if (proc_alive(*pid))
        return 0;
    fail(err, ESRCH, "cannot record pid %d: it has exited, and is a zombie", *pid);
    error_fix(err, "give the pid of a running process");
    return -ESRCH;
}

static int resolve_pids(struct target *target, struct error *err)
{
    struct pids *pids = &target->pids;
    for (size_t i = 0; i < pids->count; i++) {
        int status = resolve_pid(&pids->items[i], err);
        if (status < 0)
            return status;
    }
    pids_sort(pids);
    target->start_ticks = xcalloc(pids->count, sizeof *target->start_ticks);
    for (size_t i = 0; i < pids->count; i++) {
        struct proc_stat stat;
        if (proc_stat(pids->items[i], &stat) == 0)
            target->start_ticks[i] = stat.start_ticks;
    }
    return 0;
}

int target_resolve(struct target *target, struct error *err)
{
    int status = check_proc(err);
    if (status < 0 || target->kind == TARGET_ALL)
        return status;
    return target->kind == TARGET_PIDS ? resolve_pids(target, err) : group_resolve(target, err);
}

static bool named_pid_lives(const struct target *target, size_t index)
{
    struct proc_stat stat;
    return proc_stat(target->pids.items[index], &stat) == 0 && proc_stat_alive(&stat) &&
           stat.start_ticks == target->start_ticks[index];
}

static void keep_programs(struct pids *pids)
{
    size_t kept = 0;
    for (size_t i = 0; i < pids->count; i++) {
        struct proc_stat stat;
        if (pids->items[i] != getpid() && proc_stat(pids->items[i], &stat) == 0 &&
            proc_stat_alive(&stat) && !stat.kernel_thread)
            pids->items[kept++] = pids->items[i];
    }
    pids->count = kept;
}

void target_list(const struct target *target, struct pids *out)
{
    out->count = 0;
    if (target->kind == TARGET_PIDS) {
        for (size_t i = 0; i < target->pids.count; i++)
            if (named_pid_lives(target, i))
                pids_add(out, target->pids.items[i]);
        return;
    }
    if (target->kind == TARGET_CGROUP)
        cgroup_pids(target->cgroup, out);
    else
        proc_all(out);
    pids_sort(out);
    keep_programs(out);
}

void target_add_descendants(struct pids *pids)
{
    struct pids all = {0};
    struct map parents = {0}, members = {0};
    proc_all(&all);
    for (size_t i = 0; i < all.count; i++) {
        struct proc_stat stat;
        if (all.items[i] != getpid() && proc_stat(all.items[i], &stat) == 0 &&
            proc_stat_alive(&stat))
            map_put(&parents, (u64)all.items[i])->number = (u64)stat.parent;
    }
    for (size_t i = 0; i < pids->count; i++)
        map_put(&members, (u64)pids->items[i]);
    for (size_t before = 0; before != members.count;) {
        before = members.count;
        MAP_EACH(child, &parents)
        {
            if (map_find(&members, child->number) && !map_find(&members, child->key)) {
                map_put(&members, child->key);
                pids_add(pids, (pid_t)child->key);
            }
        }
    }
    pids_sort(pids);
    pids_free(&all);
    map_free(&parents);
    map_free(&members);
}

bool target_gone(const struct target *target)
{
    if (target->kind == TARGET_CGROUP)
        return group_gone(target);
    for (size_t i = 0; i < target->pids.count; i++)
        if (named_pid_lives(target, i))
            return false;
    return target->kind == TARGET_PIDS;
}

void target_free(struct target *target)
{
    pids_free(&target->pids);
    free(target->start_ticks);
    free(target->container);
    free(target->cgroup);
    *target = (struct target){0};
}
