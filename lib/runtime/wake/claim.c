#include "runtime/wake/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

enum {
    BYTE_TURN,
    BYTE_HOLDERS,
    STATE_BITS = 4, /* of the file's one byte; the rest is the runtime's number */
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
    claim->folder = gate_resolve(process->gate, process->log_folder);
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
    struct gate *gate = claim->process->gate;
    struct stat file;
    int fd = gate_open_at(gate, claim->folder, claim->name, O_RDWR, &file);
    if (fd == -ENOENT && create)
        fd = gate_open_at(gate, claim->folder, claim->name, O_RDWR | O_CREAT, &file);
    if (fd < 0)
        return fd;
    claim->fd = fd;
    if (file.st_nlink <= 1 && file.st_size <= 1)
        return 0;
    close_file(claim);
    return -EPERM;
}

int claim_lock(struct claim *claim, bool create, u64 deadline)
{
    for (;; usleep(RETRY_US)) {
        int status = claim->fd < 0 ? open_file(claim, create) : 0;
        if (status == 0)
            status = set_lock(claim, BYTE_TURN, F_WRLCK);
        struct stat file;
        if (status == 0 && fstat(claim->fd, &file) == 0 && file.st_nlink) {
            u8 byte;
            if (pread(claim->fd, &byte, 1, 0) != 1)
                byte = 0;
            claim->state = byte % (1 << STATE_BITS);
            claim->runtime = byte >> STATE_BITS;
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
    u8 byte = claim->state | runtime_number(claim->process->runtime) << STATE_BITS;
    if (pwrite(claim->fd, &byte, 1, 0) != 1)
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
    static const char *const endings[JIT_LOG_KINDS] = {"map", "dump", "info"};
    for (enum jit_log_kind kind = 0; kind < JIT_LOG_KINDS; kind++) {
        char name[JIT_LOG_NAME_SIZE];
        char other[ASIDE_NAME_SIZE];
        snprintf(other, sizeof other, "%s.%s", claim->name, endings[kind]);
        if (*jit_log_name(claim->process, kind, name))
            gate_rename(claim->process->gate, claim->folder, aside ? name : other,
                        aside ? other : name);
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
    gate_unlink(claim->process->gate, claim->folder, claim->name);
    claim->state = 0;
    close_file(claim);
}

struct orphans {
    pid_t pid;
    int folder;
    size_t prefix_size;
    bool found;
};

static bool remove_orphan(void *context, const char *name)
{
    struct orphans *orphans = context;
    struct jit_process gone = {.pid = orphans->pid, .status.inner_pid = orphans->pid};
    if (!parse_u64(name + orphans->prefix_size, &gone.stat.start_ticks))
        return true;
    char *path = xformat("/tmp/%s", name);
    gone.gate = jit_gate_of_leftover(path);
    free(path);
    struct claim claim = {.process = &gone, .folder = orphans->folder, .fd = -1};
    name_claim(&claim);
    if (claim_lock(&claim, false, 0) == 0 && !claim_held_by_others(&claim)) {
        gone.runtime = runtime_numbered(claim.runtime);
        claim_remove(&claim);
        orphans->found = true;
    }
    close_file(&claim);
    gate_close(gone.gate);
    return true;
}

bool claim_remove_orphans(pid_t pid)
{
    char prefix[JIT_LOG_NAME_SIZE];
    snprintf(prefix, sizeof prefix, ".perfpipe-%d-", pid);
    struct gate *own = gate_open_root("/", NULL);
    struct orphans orphans = {pid, gate_resolve(own, "/tmp"), strlen(prefix), false};
    gate_list(own, orphans.folder, prefix, remove_orphan, &orphans);
    if (orphans.folder >= 0)
        close(orphans.folder);
    gate_close(own);
    return orphans.found;
}
