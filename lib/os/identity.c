/* Raw system calls throughout, because libc's wrappers change every thread. The saved ids and the
 * permitted capabilities stay our own, which is the way back. */
#include "os/identity.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/procfs.h"

#define FILE_CAPABILITIES \
    (1ULL << CAP_DAC_OVERRIDE | 1ULL << CAP_DAC_READ_SEARCH | 1ULL << CAP_FOWNER)

enum {
    UNMAPPED_GROUP = 65534 /* how any group from outside our user namespace is shown */
};

static void parse_groups(const char *status, struct credentials *user)
{
    static const char key[] = "\nGroups:";
    const char *at = strstr(status, key);
    size_t capacity = 0;
    for (at = at ? at + strlen(key) : ""; *(at += strspn(at, " \t")) >= '0' && *at <= '9';) {
        char *end;
        gid_t group = (gid_t)strtoul(at, &end, 10);
        at = end;
        if (group == UNMAPPED_GROUP && user->gid != group)
            continue;
        GROW(user->groups, capacity, user->group_count + 1);
        user->groups[user->group_count++] = group;
    }
}

bool credentials_parse(const char *status, bool in_our_namespace, struct credentials *user)
{
    struct proc_status its;
    if (!proc_status_parse(status, &its))
        return false;
    bool raised = its.euid == 0 && its.uid != 0;
    *user = (struct credentials){
        .uid = raised ? its.uid : its.euid,
        .gid = raised ? its.gid : its.egid,
        .capabilities = in_our_namespace && !raised ? its.cap_effective & FILE_CAPABILITIES : 0,
    };
    parse_groups(status, user);
    return true;
}

struct credentials credentials_copy(const struct credentials *user)
{
    struct credentials copy = *user;
    copy.groups =
        user->group_count ? xmemdup(user->groups, user->group_count * sizeof(gid_t)) : NULL;
    return copy;
}

void credentials_free(struct credentials *user)
{
    free(user->groups);
    user->groups = NULL;
    user->group_count = 0;
}

/* Returns the effective set that results from keeping `kept` of it and adding `added`. */
static u64 change_capabilities(u64 kept, u64 added)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    if (syscall(SYS_capget, &header, sets) < 0)
        return UINT64_MAX;
    u64 now = sets[0].effective | (u64)sets[1].effective << 32;
    u64 wanted = (now & kept) | added;
    sets[0].effective = (u32)wanted;
    sets[1].effective = (u32)(wanted >> 32);
    return wanted == now || syscall(SYS_capset, &header, sets) < 0 ? now : wanted;
}

static void remember(struct identity *own)
{
    int count = MAX(getgroups(0, NULL), 0);
    gid_t *groups = xcalloc((size_t)count + 1, sizeof *groups);
    count = getgroups(count, groups);
    *own = (struct identity){
        .assumed = true,
        .uid = getuid(),
        .gid = getgid(),
        .effective = {geteuid(), getegid(), groups, (size_t)MAX(count, 0),
                      change_capabilities(UINT64_MAX, 0)},
        .dumpable = prctl(PR_GET_DUMPABLE),
    };
    prctl(PR_GET_PDEATHSIG, &own->death_signal);
}

static bool has_groups_of(const struct credentials *user, const struct credentials *other)
{
    for (size_t i = 0; i < other->group_count; i++) {
        bool found = other->groups[i] == user->gid;
        for (size_t j = 0; j < user->group_count && !found; j++)
            found = user->groups[j] == other->groups[i];
        if (!found)
            return false;
    }
    return true;
}

static bool set_groups(const struct credentials *user)
{
    return syscall(SYS_setgroups, user->group_count, user->groups) == 0;
}

/* setfsuid and setfsgid report no error: an id that cannot be set asks for the current one. */
static bool set_gid(gid_t gid, enum identity_scope scope)
{
    if (scope != IDENTITY_FILES)
        return syscall(SYS_setresgid, scope == IDENTITY_WHOLE ? gid : (gid_t)-1, gid, -1) == 0;
    setfsgid(gid);
    return (gid_t)setfsgid((gid_t)-1) == gid;
}

static bool set_uid(uid_t uid, enum identity_scope scope)
{
    if (scope != IDENTITY_FILES)
        return syscall(SYS_setresuid, scope == IDENTITY_WHOLE ? uid : (uid_t)-1, uid, -1) == 0;
    setfsuid(uid);
    return (uid_t)setfsuid((uid_t)-1) == uid;
}

int identity_enter(const struct credentials *user, enum identity_scope scope, struct identity *own)
{
    remember(own);
    bool same_user = own->effective.uid == user->uid;
    if ((set_groups(user) || same_user || has_groups_of(user, &own->effective)) &&
        (set_gid(user->gid, scope) || (same_user && scope != IDENTITY_WHOLE)) &&
        set_uid(user->uid, scope) &&
        !(change_capabilities(user->capabilities, 0) & ~user->capabilities))
        return 0;
    identity_restore(own);
    errno = EPERM;
    return -EPERM;
}

int identity_assume(pid_t pid, enum identity_scope scope, struct identity *own)
{
    *own = (struct identity){0};
    struct buf text = {0};
    struct proc_status its;
    int status = proc_read(pid, "status", &text);
    if (status == 0 && !proc_status_parse(buf_cstr(&text), &its))
        status = -ESRCH;
    if (status == 0 && (geteuid() != its.euid || getegid() != its.egid)) {
        /* /proc/PID is shut to whoever lacks one of that process's capabilities. */
        struct credentials user = {.uid = its.euid, .gid = its.egid, .capabilities = UINT64_MAX};
        parse_groups(buf_cstr(&text), &user);
        status = identity_enter(&user, scope, own) < 0 ? -EPERM : 1;
        credentials_free(&user);
    }
    buf_free(&text);
    if (status < 0)
        errno = -status;
    return status;
}

void identity_restore(struct identity *own)
{
    if (!own->assumed)
        return;
    int code = errno;
    struct credentials *ours = &own->effective;
    change_capabilities(0, ours->capabilities);
    syscall(SYS_setresuid, own->uid, ours->uid, -1);
    syscall(SYS_setresgid, own->gid, ours->gid, -1);
    setfsuid(ours->uid);
    setfsgid(ours->gid);
    set_groups(ours);
    /* Becoming root again raises more than we had. */
    change_capabilities(0, ours->capabilities);
    /* The kernel resets both whenever the ids change. */
    if (own->death_signal)
        prctl(PR_SET_PDEATHSIG, own->death_signal);
    if (own->dumpable == 1)
        prctl(PR_SET_DUMPABLE, 1);
    credentials_free(ours);
    own->assumed = false;
    errno = code;
}
