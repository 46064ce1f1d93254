#include "os/target.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "base/text.h"
#include "os/cgroup.h"
#include "os/group.h"
#include "os/named.h"

#define COLLECTOR_VARIABLE "PERFPIPE_COLLECTOR"

static int add_pids(struct target *target, const char *list, struct error *err)
{
    char *copy = xstrdup(list);
    size_t before = target->pids.count;
    bool valid = true;
    for (char *rest = copy, *item; valid && (item = strsep(&rest, ", \t\r\n"));) {
        u64 pid;
        if (parse_u64(item, &pid) && pid > 0 && pid <= INT_MAX)
            pids_add(&target->pids, (pid_t)pid);
        else
            valid = !*item;
    }
    free(copy);
    if (valid && target->pids.count > before)
        return 0;
    return fail(err, EINVAL, "option '--pid' needs process ids, not '%s'", list);
}

static void add_name(struct target *target, char *name)
{
    if (!target->named)
        target->named = xcalloc(1, sizeof *target->named);
    words_add(&target->named->wanted, "%s", name);
    free(name);
}

static struct target *new_link(struct target *target)
{
    if (!target->cgroup && !target->container)
        return target;
    while (target->next)
        target = target->next;
    return target->next = xmemdup(&(struct target){.kind = TARGET_CGROUP}, sizeof *target);
}

/* Between commas, or on the lines that `docker ps -q` prints. False if there is none. */
static bool add_listed(struct target *target, const char *list)
{
    const char *between = target->kind == TARGET_NAMES ? ",\r\n" : ", \t\r\n";
    bool any = false;
    while (*(list += strspn(list, ", \t\r\n"))) {
        size_t length = strcspn(list, between);
        while (list[length - 1] == ' ')
            length--;
        if (target->kind == TARGET_NAMES)
            add_name(target, xstrndup(list, length));
        else
            new_link(target)->container = xstrndup(list, length);
        list += length;
        any = true;
    }
    return any;
}

int target_option(struct target *target, int option, const char *value, struct error *err)
{
    if (option == TARGET_OPTION_NO_CHILDREN) {
        target->no_children = true;
        return 0;
    }
    bool is_cgroup = option == TARGET_OPTION_CGROUP, is_name = option == TARGET_OPTION_PROCESS;
    enum target_kind kind = option == TARGET_OPTION_PID ? TARGET_PIDS
                            : is_name                   ? TARGET_NAMES
                                                        : TARGET_CGROUP;
    if (target->kind != TARGET_ALL &&
        (target->kind != kind || (kind == TARGET_CGROUP && is_cgroup == !!target->container)))
        return fail(err, EINVAL, "give only one of --pid, --process, --cgroup and --container");
    target->kind = kind;
    if (kind == TARGET_PIDS)
        return add_pids(target, value, err);
    if (is_cgroup ? !*value : !add_listed(target, value))
        return fail(err, EINVAL, "option '--%s' needs a value",
                    is_cgroup ? "cgroup"
                    : is_name ? "process"
                              : "container");
    if (is_cgroup)
        new_link(target)->cgroup = xstrdup(value);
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

static void drop_link(struct target **link)
{
    struct target *dropped = *link;
    *link = dropped->next;
    free(dropped->container);
    free(dropped->cgroup);
    free(dropped);
}

static void swap_groups(struct target *a, struct target *b)
{
    struct target first = *a, second = *b;
    first.next = b->next;
    second.next = a->next;
    *a = second;
    *b = first;
}

/* A group that lies inside another of the list would be counted twice. */
static void drop_covered_groups(struct target *target)
{
    for (struct target *kept = target; kept; kept = kept->next) {
        for (struct target *other = kept->next; other; other = other->next)
            if (cgroup_is_inside(kept->cgroup, other->cgroup))
                swap_groups(kept, other);
        for (struct target **link = &kept->next; *link;) {
            if (cgroup_is_inside((*link)->cgroup, kept->cgroup))
                drop_link(link);
            else
                link = &(*link)->next;
        }
    }
}

static int resolve_groups(struct target *target, struct error *err)
{
    for (struct target *group = target; group; group = group->next) {
        int status = group_resolve(group, err);
        if (status < 0)
            return status;
    }
    drop_covered_groups(target);
    return 0;
}

int target_resolve(struct target *target, struct error *err)
{
    int status = check_proc(err);
    if (status < 0 || target->kind == TARGET_ALL)
        return status;
    if (target->kind == TARGET_NAMES)
        return getenv(COLLECTOR_VARIABLE) ? 0 : named_check(target->named, err);
    return target->kind == TARGET_PIDS ? resolve_pids(target, err) : resolve_groups(target, err);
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
        target_cgroup_pids(target, out);
    else if (target->kind == TARGET_NAMES)
        named_list(target->named, out);
    else
        proc_all(out);
    pids_sort(out);
    keep_programs(out);
}

bool target_is_collector(pid_t pid)
{
    const char *driver = getenv(COLLECTOR_VARIABLE);
    u64 driver_pid;
    return pid == getpid() || (driver && parse_u64(driver, &driver_pid) && driver_pid == (u64)pid);
}

void target_cgroup_pids(const struct target *target, struct pids *out)
{
    for (; target; target = target->next)
        cgroup_pids(target->cgroup, out);
}

bool target_is_tree(const struct target *target)
{
    return target->kind == TARGET_PIDS || target->kind == TARGET_NAMES;
}

bool target_follows_children(const struct target *target)
{
    return target_is_tree(target) && !target->no_children;
}

bool target_may_be_joined(const struct target *target)
{
    return target->kind != TARGET_PIDS;
}

void target_members(const struct target *target, struct pids *out)
{
    target_list(target, out);
    if (target_follows_children(target))
        target_add_descendants(out);
}

void target_add_descendants(struct pids *pids)
{
    struct pids all = {0};
    struct map parents = {0}, members = {0};
    proc_all(&all);
    for (size_t i = 0; i < all.count; i++) {
        struct proc_stat stat;
        if (!target_is_collector(all.items[i]) && proc_stat(all.items[i], &stat) == 0 &&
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
    if (target->kind == TARGET_CGROUP) {
        while (target && group_gone(target))
            target = target->next;
        return !target;
    }
    for (size_t i = 0; i < target->pids.count; i++)
        if (named_pid_lives(target, i))
            return false;
    return target->kind == TARGET_PIDS;
}

void target_to_options(const struct target *target, struct words *words)
{
    struct buf pids = {0};
    for (size_t i = 0; i < target->pids.count; i++)
        buf_printf(&pids, "%s%d", i ? "," : "", target->pids.items[i]);
    if (target->kind == TARGET_PIDS)
        words_add(words, "--pid=%s", buf_cstr(&pids));
    for (size_t i = 0; target->named && i < target->named->wanted.count; i++)
        words_add(words, "--process=%s", target->named->wanted.items[i]);
    for (const struct target *group = target; group && group->cgroup; group = group->next)
        words_add(words, "--cgroup=%s", group->cgroup);
    if (target->no_children)
        words_add(words, "--no-children");
    buf_free(&pids);
}

void target_free(struct target *target)
{
    while (target->next)
        drop_link(&target->next);
    free(target->container);
    free(target->cgroup);
    if (target->named)
        named_free(target->named);
    free(target->named);
    pids_free(&target->pids);
    free(target->start_ticks);
    *target = (struct target){0};
}
