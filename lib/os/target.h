/* What to record: the options that every recorder shares, and the processes that they mean. */
#pragma once

#include <getopt.h>

#include "base/fields.h"
#include "base/msg.h"
#include "os/procfs.h"

enum target_kind {
    TARGET_ALL, /* every process that we can see */
    TARGET_PIDS,
    TARGET_CGROUP,
    TARGET_NAMES, /* the processes that have a name now or later */
};

struct named;

/* Zero is TARGET_ALL. It owns everything here. */
struct target {
    enum target_kind kind;
    struct pids pids;
    bool no_children; /* only the processes that are named */
    u64 *start_ticks; /* of each of `pids`, to tell when one has been reused */
    struct named *named;
    char *container; /* as given; after target_resolve, the whole id */
    char *cgroup;    /* after target_resolve, an absolute folder, for a container too */
    /* The rest is set by target_resolve, for a cgroup. */
    const char *cgroup_name; /* inside `cgroup`: the part below its mount point */
    bool cgroup_unified;     /* v2 */
    bool cgroup_perf_event;  /* the kernel can confine perf events to it */
    struct target *next;     /* the rest of a list of cgroups or containers; or NULL */
};

/* For a tool's table of options, its help, and the `default:` of its switch. */
enum {
    TARGET_OPTION_PID = 0x6000,
    TARGET_OPTION_CGROUP,
    TARGET_OPTION_CONTAINER,
    TARGET_OPTION_NO_CHILDREN,
    TARGET_OPTION_PROCESS,
};

/* clang-format off */
#define TARGET_OPTIONS                                         \
    {"pid", required_argument, NULL, TARGET_OPTION_PID},       \
    {"process", required_argument, NULL, TARGET_OPTION_PROCESS}, \
    {"no-children", no_argument, NULL, TARGET_OPTION_NO_CHILDREN}, \
    {"cgroup", required_argument, NULL, TARGET_OPTION_CGROUP}, \
    {"container", required_argument, NULL, TARGET_OPTION_CONTAINER}
/* clang-format on */

#define TARGET_HELP                                                                 \
    "  --pid PID[,PID]...   these processes, and all that descend from them\n"      \
    "  --process NAME,...   the same by name, program or script; later ones join\n" \
    "  --no-children        only the processes that are named\n"                    \
    "  --cgroup DIR         the processes of this cgroup and of those below it\n"   \
    "  --container ID,...   the processes of these containers, by id or by name\n"

/* Takes one of those options. Returns 0, or a negative errno for misuse:
 *     default: if (target_option(&target, option, optarg, &err) < 0) cli_misuse("%s", err.text); */
int target_option(struct target *target, int option, const char *value, struct error *err);

/* Call once, after the options. It finds the container, turns a thread's id into its process's,
 * and fails for a dead pid, a zombie or a folder that is no cgroup. A name that no process has
 * fails too, except under a driver, which has checked it: the process may be restarting. */
int target_resolve(struct target *target, struct error *err);

/* Replaces `out` with the target's live processes, sorted: never ourselves or a kernel thread.
 * For a tree these are the ones named, without their children. */
void target_list(const struct target *target, struct pids *out);
/* The same, with the descendants that the target covers now. */
void target_members(const struct target *target, struct pids *out);
/* Appends the processes of all its cgroups, unsorted. */
void target_cgroup_pids(const struct target *target, struct pids *out);
/* Whether it is made of processes that are named, by pid or by name. */
bool target_is_tree(const struct target *target);
/* Whether the processes that descend from the listed ones belong to the target too. */
bool target_follows_children(const struct target *target);
/* Whether a process can come into the target that does not descend from one in it. */
bool target_may_be_joined(const struct target *target);
/* Adds the living descendants of `pids`, except the collector. It reads every process's stat file.
 */
void target_add_descendants(struct pids *pids);

/* Whether `pid` heads a branch of the process tree that is ours: we ourselves, or the driver, which
 * names itself in $PERFPIPE_COLLECTOR. A target's tree ends there. */
bool target_is_collector(pid_t pid);

/* Whether nothing is left to record: the named pids have ended, or the cgroup was removed, or the
 * container has no process left. An empty cgroup is not gone: it may be filled later. Nor is a
 * name. */
bool target_gone(const struct target *target);

/* Appends the options that give another tool this target, once it is resolved. */
void target_to_options(const struct target *target, struct words *words);

void target_free(struct target *target);
