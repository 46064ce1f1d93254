/* What to record: the options that every recorder shares, and the processes that they mean. */
#pragma once

#include <getopt.h>

#include "base/msg.h"
#include "procfs/procfs.h"

enum target_kind {
    TARGET_ALL, /* every process that we can see */
    TARGET_PIDS,
    TARGET_CGROUP,
};

/* Zero is TARGET_ALL. It owns everything here. */
struct target {
    enum target_kind kind;
    struct pids pids;
    u64 *start_ticks; /* of each of `pids`, to tell when one has been reused */
    char *container;  /* as given; after target_resolve, the whole id */
    char *cgroup;     /* after target_resolve, an absolute folder, for a container too */
    /* The rest is set by target_resolve, for a cgroup. */
    const char *cgroup_name; /* inside `cgroup`: the part below its mount point */
    bool cgroup_unified;     /* v2 */
    bool cgroup_perf_event;  /* the kernel can confine perf events to it */
};

/* For a tool's table of options, its help, and the `default:` of its switch. */
enum {
    TARGET_OPTION_PID = 0x6000,
    TARGET_OPTION_CGROUP,
    TARGET_OPTION_CONTAINER,
};

/* clang-format off */
#define TARGET_OPTIONS                                         \
    {"pid", required_argument, NULL, TARGET_OPTION_PID},       \
    {"cgroup", required_argument, NULL, TARGET_OPTION_CGROUP}, \
    {"container", required_argument, NULL, TARGET_OPTION_CONTAINER}
/* clang-format on */

#define TARGET_HELP                                                               \
    "  --pid PID[,PID]...   these processes, and those that they start\n"         \
    "  --cgroup DIR         the processes of this cgroup and of those below it\n" \
    "  --container ID       the processes of this container; a prefix will do\n"

/* Takes one of those options. Returns 0, or a negative errno for misuse:
 *     default: if (target_option(&target, option, optarg, &err) < 0) cli_misuse("%s", err.text); */
int target_option(struct target *target, int option, const char *value, struct error *err);

/* Call once, after the options. It finds the container, turns a thread's id into its process's,
 * and fails for a dead pid, a zombie or a folder that is no cgroup. */
int target_resolve(struct target *target, struct error *err);

/* Replaces `out` with the target's live processes, sorted: never ourselves or a kernel thread.
 * For TARGET_PIDS these are the ones named, without their children. */
void target_list(const struct target *target, struct pids *out);
/* Adds the living descendants of `pids`, except ourselves. It reads every process's stat file. */
void target_add_descendants(struct pids *pids);

/* Whether nothing is left to record: the named pids have ended, or the cgroup was removed, or the
 * container has no process left. An empty cgroup is not gone: it may be filled later. */
bool target_gone(const struct target *target);

void target_free(struct target *target);
