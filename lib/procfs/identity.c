#include "procfs/identity.h"

#include <errno.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "procfs/procfs.h"

/* Raw system calls, because libc's wrappers change every thread. The saved ids stay our own,
 * which is the way back. */
static bool set_whole(uid_t uid, gid_t gid)
{
    return syscall(SYS_setresgid, gid, gid, -1) == 0 && syscall(SYS_setresuid, uid, uid, -1) == 0;
}

/* These calls report no error: an id that cannot be set asks for the current one. */
static bool has_file_ids(uid_t uid, gid_t gid)
{
    return (uid_t)setfsuid((uid_t)-1) == uid && (gid_t)setfsgid((gid_t)-1) == gid;
}

static bool set_files(uid_t uid, gid_t gid)
{
    setfsgid(gid);
    setfsuid(uid);
    return has_file_ids(uid, gid);
}

int identity_assume(pid_t pid, enum identity_scope scope, struct identity *own)
{
    *own =
        (struct identity){.uid = getuid(), .euid = geteuid(), .gid = getgid(), .egid = getegid()};
    struct proc_status target;
    int status = proc_status(pid, &target);
    if (status < 0)
        return status;
    if (scope == IDENTITY_FILES ? has_file_ids(target.euid, target.egid)
                                : own->euid == target.euid && own->egid == target.egid)
        return 0;
    prctl(PR_GET_PDEATHSIG, &own->death_signal);
    own->assumed = true;
    if ((scope == IDENTITY_FILES ? set_files : set_whole)(target.euid, target.egid))
        return 1;
    identity_restore(own);
    errno = EPERM;
    return -EPERM;
}

void identity_restore(struct identity *own)
{
    if (!own->assumed)
        return;
    int code = errno;
    syscall(SYS_setresuid, own->uid, own->euid, -1);
    syscall(SYS_setresgid, own->gid, own->egid, -1);
    set_files(own->euid, own->egid);
    /* The kernel forgets this whenever the ids change. */
    if (own->death_signal)
        prctl(PR_SET_PDEATHSIG, own->death_signal);
    own->assumed = false;
    errno = code;
}
