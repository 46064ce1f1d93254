#include "claim.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "jitproc/peer.h"
#include "procfs/identity.h"

enum {
    BYTE_TURN,
    BYTE_HOLDERS,
    RETRY_US = 2000,
    ASIDE_NAME_SIZE = JIT_LOG_NAME_SIZE + 8,
};

static void name_claim(struct claim *claim)
{
    snprintf(claim->name, sizeof claim->name, ".perfpipe-%d-%llu", claim->process->status.inner_pid,
             (unsigned long long)claim->process->stat.start_ticks);
}

int claim_open(struct claim *claim, const struct jit_process *process)
{
    *claim = (struct claim){.process = process, .fd = -1};
    name_claim(claim);
    claim->folder = peer_resolve(process->pid, process->log_folder);
    return MIN(claim->folder, 0);
}

static void close_file(struct claim *claim)
{
    if (claim->fd >= 0)
        close(claim->fd);
    claim->fd = -1;
}

void claim_close(struct claim *claim)
{
    close_file(claim);
    if (claim->folder >= 0)
        close(claim->folder);
    claim->folder = -1;
}

static int set_lock(const struct claim *claim, off_t byte, short type)
{
    struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};
    return fcntl(claim->fd, F_OFD_SETLK, &lock) < 0 ? -errno : 0;
}

/* As the process's user, who may then record it too, and who can harm only their own files. */
static int open_file(struct claim *claim, bool create)
{
    struct identity own;
    identity_assume(claim->process->pid, IDENTITY_FILES, &own);
    int handle = openat(claim->folder, claim->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat file;
    int status = 0;
    if (handle < 0 && errno == ENOENT && create) {
        claim->fd = openat(claim->folder, claim->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    } else if (handle >= 0 && fstat(handle, &file) == 0) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
        errno = EPERM;
        if (S_ISREG(file.st_mode) && file.st_nlink <= 1 && file.st_size <= 1)
            claim->fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    }
    if (claim->fd < 0)
        status = -errno;
    identity_restore(&own);
    if (handle >= 0)
        close(handle);
    return status;
}

int claim_lock(struct claim *claim, bool create, u64 deadline)
{
    for (;; usleep(RETRY_US)) {
        int status = claim->fd < 0 ? open_file(claim, create) : 0;
        if (status == 0)
            status = set_lock(claim, BYTE_TURN, F_WRLCK);
        struct stat file;
        if (status == 0 && fstat(claim->fd, &file) == 0 && file.st_nlink) {
            if (pread(claim->fd, &claim->state, 1, 0) != 1)
                claim->state = 0;
            return 0;
        }
        if (status == 0)
            close_file(claim); /* it was removed while we waited */
        else if (status != -EAGAIN && status != -EEXIST)
            return status;
        if (monotonic_ns() > deadline)
            return -ETIMEDOUT;
    }
}

void claim_save(struct claim *claim)
{
    if (pwrite(claim->fd, &claim->state, 1, 0) != 1)
        claim->state &= ~CLAIM_ANSWERS; /* a full disk has no room for a log either */
}

void claim_unlock(struct claim *claim)
{
    claim_save(claim);
    set_lock(claim, BYTE_TURN, F_UNLCK);
}

void claim_hold(struct claim *claim)
{
    set_lock(claim, BYTE_HOLDERS, F_RDLCK);
}

bool claim_held_by_others(const struct claim *claim)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = BYTE_HOLDERS, .l_len = 1};
    return fcntl(claim->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static void move_logs(const struct claim *claim, bool aside)
{
    for (enum jit_log_kind kind = 0; kind < JIT_LOG_KINDS; kind++) {
        char name[JIT_LOG_NAME_SIZE];
        char other[ASIDE_NAME_SIZE];
        jit_log_name(claim->process, kind, name);
        snprintf(other, sizeof other, "%s.%s", claim->name, kind == JIT_LOG_MAP ? "map" : "dump");
        renameat(claim->folder, aside ? name : other, claim->folder, aside ? other : name);
    }
}

void claim_clear_the_way(struct claim *claim)
{
    move_logs(claim, true);
}

void claim_remove(struct claim *claim)
{
    if (claim->state & CLAIM_ON) {
        jit_remove_logs(claim->process, claim->folder);
        move_logs(claim, false);
    }
    jit_unlink(claim->process, claim->folder, claim->name);
    claim->state = 0;
    close_file(claim);
}

bool claim_remove_orphans(pid_t pid)
{
    DIR *folder = opendir("/tmp");
    if (!folder)
        return false;
    struct jit_process gone = {.pid = pid, .status.inner_pid = pid};
    char prefix[JIT_LOG_NAME_SIZE];
    int length = snprintf(prefix, sizeof prefix, ".perfpipe-%d-", pid);
    bool found = false;
    for (const struct dirent *file; (file = readdir(folder));) {
        u64 ticks;
        if (!starts_with(file->d_name, prefix) || !parse_u64(file->d_name + length, &ticks))
            continue;
        struct claim claim = {.process = &gone, .folder = dirfd(folder), .fd = -1};
        gone.stat.start_ticks = ticks;
        name_claim(&claim);
        if (claim_lock(&claim, false, 0) == 0 && !claim_held_by_others(&claim)) {
            claim_remove(&claim);
            found = true;
        }
        close_file(&claim);
    }
    closedir(folder);
    return found;
}
