#include "symbols/capture/roots.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/notes.h"
#include "os/containers.h"
#include "os/procfs.h"
#include "stream/sideband.h"

#define LINGER_NS (2 * NS_PER_SECOND)

static void release(struct known_root *root)
{
    if (!root->serial)
        return;
    gate_close(root->gate);
    if (root->namespace >= 0)
        close(root->namespace);
    *root = (struct known_root){0};
}

/* The root has a gate of its own, with the process and user of `gate`. */
static bool open_root(struct gate *gate, pid_t pid, struct known_root *root)
{
    struct stat folder = {0}, namespace = {0};
    int fd = gate_root(gate);
    if (fd < 0)
        return false;
    *root = (struct known_root){.serial = 1, .gate = gate_in_root(gate, gate), .witness = pid};
    root->namespace = proc_open(pid, "ns/mnt", O_RDONLY);
    fstat(fd, &folder);
    if (root->namespace >= 0)
        fstat(root->namespace, &namespace);
    root->key[0] = folder.st_dev;
    root->key[1] = folder.st_ino;
    root->key[2] = namespace.st_ino;
    root->key[3] = gate_uid(gate);
    return true;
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

struct gate *roots_of(struct roots *roots, pid_t pid)
{
    struct known_root fresh;
    gate_close(roots->latest);
    roots->latest = gate_open(pid);
    if (open_root(roots->latest, pid, &fresh)) {
        struct known_root *root = remember(roots, &fresh);
        struct map_slot *origin = map_put(&roots->origin_by_pid, (u32)pid);
        origin->number = origin->number >> 32 << 32 | root->serial;
        root->seen_at = monotonic_ns();
        return roots->latest;
    }
    const struct map_slot *origin = map_find(&roots->origin_by_pid, (u32)pid);
    for (size_t i = 0; origin && i < ROOTS_MAX; i++)
        if (roots->known[i].serial && roots->known[i].serial == (u32)origin->number)
            return roots->known[i].gate;
    return roots->latest;
}

static void note_container(const struct roots *roots, pid_t pid, u64 origin)
{
    if (origin >> 32)
        note_fact("container", "%d %s", pid,
                  intern_get(&roots->containers, (u32)(origin >> 32) - 1));
}

/* One that is being set up has no name yet, and one whose cgroup is out of sight may never have. */
static void name_container(struct roots *roots, u64 container, const char *id, pid_t pid)
{
    enum {
        TRIES = 16
    };
    u64 *tries = &map_put(&roots->naming_tries, container)->number;
    char *name = ++*tries > TRIES ? NULL : container_name_of(id, pid);
    if (name) {
        *tries = TRIES;
        note_fact("container-name", "%s %s", id, name);
    }
    free(name);
}

static void find_container(struct roots *roots, pid_t pid)
{
    char id[CONTAINER_ID_SIZE];
    if (!container_of(pid, id))
        return;
    u64 container = intern_string(&roots->containers, id) + 1;
    name_container(roots, container, id, pid);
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
    struct gate *gate = root->witness ? gate_open(root->witness) : NULL;
    bool opened = open_root(gate, root->witness, &now);
    gate_close(gate);
    if (!opened)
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
    gate_close(roots->latest);
    roots->latest = NULL;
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
    gate_close(roots->latest);
    map_free(&roots->origin_by_pid);
    map_free(&roots->naming_tries);
    intern_free(&roots->containers);
}
