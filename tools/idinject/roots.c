#include "roots.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/notes.h"
#include "perfio/sideband.h"
#include "procfs/cgroup.h"
#include "procfs/root.h"

#define LINGER_NS (2 * NS_PER_SECOND)

static void release(struct known_root *root)
{
    if (!root->serial)
        return;
    close(root->folder);
    if (root->namespace >= 0)
        close(root->namespace);
    *root = (struct known_root){0};
}

static int open_root(pid_t pid, struct known_root *root)
{
    struct stat folder = {0}, namespace = {0};
    int fd = proc_root(pid);
    if (fd < 0)
        return fd;
    *root = (struct known_root){.serial = 1, .folder = fd, .witness = pid};
    root->namespace = proc_open(pid, "ns/mnt", O_RDONLY);
    fstat(fd, &folder);
    if (root->namespace >= 0)
        fstat(root->namespace, &namespace);
    root->key[0] = folder.st_dev;
    root->key[1] = folder.st_ino;
    root->key[2] = namespace.st_ino;
    return 0;
}

/* Takes over `fresh`. With no slot free, the root that was seen longest ago gives way. */
static struct known_root *remember(struct roots *roots, struct known_root *fresh)
{
    struct known_root *oldest = roots->known;
    for (struct known_root *root = roots->known; root < roots->known + ROOTS_MAX; root++) {
        if (root->serial && memcmp(root->key, fresh->key, sizeof root->key) == 0) {
            if (!root->witness)
                root->witness = fresh->witness;
            release(fresh);
            return root;
        }
        if (root->seen_at < oldest->seen_at)
            oldest = root;
    }
    release(oldest);
    *oldest = *fresh;
    oldest->serial = ++roots->serials;
    return oldest;
}

int roots_of(struct roots *roots, pid_t pid)
{
    struct known_root fresh;
    int status = open_root(pid, &fresh);
    if (status == 0) {
        struct known_root *root = remember(roots, &fresh);
        struct map_slot *origin = map_put(&roots->origin_by_pid, (u32)pid);
        origin->number = origin->number >> 32 << 32 | root->serial;
        root->seen_at = monotonic_ns();
        return root->folder;
    }
    const struct map_slot *origin = map_find(&roots->origin_by_pid, (u32)pid);
    for (size_t i = 0; origin && i < ROOTS_MAX; i++)
        if (roots->known[i].serial && roots->known[i].serial == (u32)origin->number)
            return roots->known[i].folder;
    return status;
}

static void note_container(const struct roots *roots, pid_t pid, u64 origin)
{
    if (origin >> 32)
        note_fact("container", "%d %s", pid,
                  intern_get(&roots->containers, (u32)(origin >> 32) - 1));
}

static void find_container(struct roots *roots, pid_t pid)
{
    char id[CONTAINER_ID_SIZE];
    if (!proc_container(pid, id))
        return;
    u64 container = intern_string(&roots->containers, id) + 1;
    struct map_slot *origin = map_put(&roots->origin_by_pid, (u32)pid);
    if (origin->number >> 32 == container)
        return;
    origin->number = container << 32 | (u32)origin->number;
    note_container(roots, pid, origin->number);
}

void roots_apply(struct roots *roots, const struct record *record)
{
    struct comm_record comm;
    struct task_record task;
    if (comm_parse(record, &comm) && comm.pid == comm.tid && roots->note_containers)
        find_container(roots, comm.pid);
    if (!task_parse(record, &task) || task.pid != task.tid)
        return;
    if (record->type == PERF_RECORD_EXIT) {
        /* Records from different CPUs come in any order, so forget it only later. */
        pid_t *oldest = &roots->exits[roots->exit_count++ % ROOTS_EXITS_KEPT];
        map_remove(&roots->origin_by_pid, (u32)*oldest);
        *oldest = task.pid;
        return;
    }
    /* A FORK with no time is made up for a process that was running, and may have moved. */
    const struct map_slot *parent = map_find(&roots->origin_by_pid, (u32)task.parent_pid);
    if (!record->time || !parent || map_find(&roots->origin_by_pid, (u32)task.pid))
        return;
    u64 origin = parent->number;
    map_put(&roots->origin_by_pid, (u32)task.pid)->number = origin;
    note_container(roots, task.pid, origin);
}

static bool has_witness(const struct known_root *root)
{
    struct known_root now;
    if (!root->witness || open_root(root->witness, &now) < 0)
        return false;
    bool same = memcmp(now.key, root->key, sizeof now.key) == 0;
    release(&now);
    return same;
}

void roots_sweep(struct roots *roots)
{
    u64 now = monotonic_ns();
    if (now - roots->swept_at < NS_PER_SECOND)
        return;
    roots->swept_at = now;
    for (struct known_root *root = roots->known; root < roots->known + ROOTS_MAX; root++) {
        if (!root->serial)
            continue;
        if (has_witness(root))
            root->seen_at = now;
        else if (now - root->seen_at > LINGER_NS)
            release(root);
        else
            root->witness = 0;
    }
}

void roots_free(struct roots *roots)
{
    for (size_t i = 0; i < ROOTS_MAX; i++)
        release(&roots->known[i]);
    map_free(&roots->origin_by_pid);
    intern_free(&roots->containers);
}
