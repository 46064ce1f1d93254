#include "ward.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "jitproc/advice.h"

enum {
    RESERVE_MAX = 64 << 20,
    RESERVE_LEAST = 1 << 20,
    RESERVE_PART = 8, /* of a small disk */
    KEPT_TAIL = 256 << 10,
};

static int in_context(const struct ward *ward, const char *action, int status, struct error *err)
{
    if (status >= 0)
        return status;
    struct error cause = *err;
    fail(err, -status, "cannot %s %s (pid %d): %s", action, ward->process.stat.comm,
         ward->process.pid, cause.text);
    error_fix(err, "%s", cause.fix);
    return status;
}

int ward_open(struct ward *ward, pid_t pid, struct error *err)
{
    *ward = (struct ward){.claim = {.folder = -1, .fd = -1}};
    struct proc_status thread;
    int status = jit_inspect(proc_status(pid, &thread) == 0 ? thread.process : pid, &ward->process);
    if (status == 0 && !proc_stat_alive(&ward->process.stat))
        status = -ESRCH;
    if (status < 0) {
        fail(err, -status, "cannot look at pid %d: %s", pid, strerror(-status));
        error_fix(err, status == -ESRCH ? "give the pid of a running process, as ps shows it here"
                                        : "run as that process's user, or as root");
        return status;
    }
    claim_open(&ward->claim, &ward->process);
    return 0;
}

void ward_close(struct ward *ward)
{
    claim_close(&ward->claim);
    jit_process_free(&ward->process);
}

bool ward_logs_already(const struct ward *ward)
{
    const struct jit_process *process = &ward->process;
    if (jit_is_writing(process, JIT_LOG_MAP) ||
        (process->runtime == JIT_DOTNET ? jit_is_writing(process, JIT_LOG_DUMP)
                                        : process->dump_path != NULL))
        return true;
    /* Some runtimes open their map for each line. */
    char name[JIT_LOG_NAME_SIZE];
    struct stat file;
    return process->runtime != JIT_DOTNET && process->runtime != JIT_JAVA &&
           fstatat(ward->claim.folder, jit_log_name(process, JIT_LOG_MAP, name), &file,
                   AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(file.st_mode) &&
           (u64)(file.st_mtime + 1) * NS_PER_SECOND > proc_start_realtime_ns(&process->stat);
}

bool ward_is_stopped(const struct ward *ward)
{
    struct proc_stat now;
    return proc_stat(ward->process.pid, &now) == 0 && now.state == 'T';
}

bool ward_folder_is_nearly_full(const struct ward *ward)
{
    struct statvfs disk;
    if (fstatvfs(ward->claim.folder, &disk) < 0 || !disk.f_blocks)
        return false;
    u64 reserve = MIN((u64)disk.f_blocks * disk.f_frsize / RESERVE_PART, RESERVE_MAX);
    return (u64)disk.f_bavail * disk.f_frsize < MAX(reserve, RESERVE_LEAST);
}

/* A request to a stopped process would be carried out after we have gone. */
static int check_fit(const struct ward *ward, struct error *err)
{
    if (ward_is_stopped(ward)) {
        fail(err, EAGAIN, "it is stopped");
        error_fix(err, "let it go on with 'kill -CONT %d'", ward->process.pid);
        return -EAGAIN;
    }
    if (ward_folder_is_nearly_full(ward)) {
        fail(err, ENOSPC, "its folder '%s' is nearly full", ward->process.log_folder);
        error_fix(err, "free some space there");
        return -ENOSPC;
    }
    return 0;
}

static int take_map(struct ward *ward, const struct patience *patience, struct error *err)
{
    int status = request_java_listener(&ward->process, ward->claim.folder, patience, err);
    u64 start = monotonic_ns();
    if (status == 0)
        status = request_java_map(&ward->process, ward->claim.folder, patience, err);
    ward->map_cost = monotonic_ns() - start;
    return status;
}

static int ask(struct ward *ward, enum dotnet_logs logs, const struct patience *patience,
               struct error *err)
{
    struct claim *claim = &ward->claim;
    claim->state &= ~CLAIM_ANSWERS;
    claim_save(claim);
    int status = ward->process.runtime == JIT_JAVA
                     ? take_map(ward, patience, err)
                     : request_dotnet_logs(&ward->process, logs, patience, err);
    if (status != -ETIMEDOUT)
        claim->state |= CLAIM_ANSWERS;
    return status;
}

static int switch_on(struct ward *ward, const struct patience *patience, struct error *err)
{
    int status = check_fit(ward, err);
    if (status < 0)
        return status;
    claim_clear_the_way(&ward->claim);
    ward->claim.state |= CLAIM_ON;
    status = ask(ward, DOTNET_BOTH_LOGS, patience, err);
    if (status < 0 && status != -ETIMEDOUT)
        claim_remove(&ward->claim);
    return status < 0 ? status : WARD_WOKEN;
}

static int lock_claim(struct ward *ward, bool create, const struct patience *patience,
                      struct error *err)
{
    u64 deadline = MIN(patience->deadline, monotonic_ns() + WARD_PATIENCE);
    int status =
        ward->claim.folder < 0 ? ward->claim.folder : claim_lock(&ward->claim, create, deadline);
    if (status == -ETIMEDOUT) {
        fail(err, EAGAIN, "it has not answered another recording yet");
        error_fix(err, "check that it is not hung or frozen, and try again");
        return -EAGAIN;
    }
    if (status < 0) {
        fail(err, -status, "its folder '%s' cannot be written: %s", ward->process.log_folder,
             strerror(-status));
        error_fix(err, "give it a writable /tmp, and run as its user or as root");
    }
    return status;
}

static bool wants_repair(const struct jit_process *process)
{
    return process->runtime == JIT_DOTNET && process->asks_for_dump && !process->dump_path &&
           !process->obstacle;
}

static int repair(const struct ward *ward, const struct patience *patience, struct error *err)
{
    int status = check_fit(ward, err);
    return status < 0 ? status
                      : request_dotnet_logs(&ward->process, DOTNET_DUMP_ONLY, patience, err);
}

static int wake_claimed(struct ward *ward, bool adopt, const struct patience *patience,
                        struct error *err)
{
    struct claim *claim = &ward->claim;
    bool can_map =
        ward->process.runtime == JIT_JAVA && !ward->process.obstacle && !ward->only_adopt;
    int status = claim->state & CLAIM_ON ? WARD_SHARED : WARD_ADOPTED;
    if (claim->state & CLAIM_ON && can_map && check_fit(ward, err) == 0)
        ask(ward, DOTNET_BOTH_LOGS, patience, err);
    else if (!(claim->state & CLAIM_ON) && (!adopt || can_map))
        status = switch_on(ward, patience, err);
    else if (!(claim->state & CLAIM_ON))
        claim->state = CLAIM_ON | CLAIM_ANSWERS;

    ward->claimed = claim->state & CLAIM_ON;
    if (ward->claimed) {
        claim->state |= ward->pin ? CLAIM_PINNED : 0;
        claim_hold(claim);
        claim_unlock(claim);
    } else if (claim->fd >= 0) {
        claim_remove(claim);
    }
    return status;
}

int ward_wake(struct ward *ward, const struct patience *patience, struct error *err)
{
    const struct jit_process *process = &ward->process;
    bool adopt = ward->launched && process->logs_by_launch;
    if (ward->only_adopt && !adopt)
        return WARD_WORKING;
    /* Before the claim is looked for, so that another recording's log is not taken for the user's.
     */
    bool has_own_log = process->logs_by_request || ward_logs_already(ward);
    int status = lock_claim(ward, false, patience, err);
    if (status < 0 && status != -EAGAIN && !adopt) {
        if (wants_repair(process)) {
            status = repair(ward, patience, err);
            ward->repaired = status >= 0;
            return status < 0 ? in_context(ward, "wake", status, err) : WARD_REPAIRED;
        }
        if (has_own_log)
            return WARD_WORKING;
        if (process->obstacle)
            return jit_explain(process, err);
    }
    if (status == -ENOENT)
        status = lock_claim(ward, true, patience, err);
    if (status == 0)
        status = wake_claimed(ward, adopt, patience, err);
    return in_context(ward, "wake", status, err);
}

int ward_refresh(struct ward *ward, const struct patience *patience, struct error *err)
{
    const struct jit_process *process = &ward->process;
    if (process->obstacle || ward_is_stopped(ward) ||
        (process->runtime == JIT_DOTNET && jit_is_writing(process, JIT_LOG_DUMP)))
        return 0;
    if (ward->repaired)
        return in_context(ward, "refresh", repair(ward, patience, err), err);
    int status = lock_claim(ward, false, patience, err);
    if (status < 0)
        return in_context(ward, "refresh", status, err);
    if (ward->claim.state & CLAIM_ON)
        status = ask(ward, DOTNET_DUMP_ONLY, patience, err);
    claim_unlock(&ward->claim);
    return in_context(ward, "refresh", status, err);
}

int ward_release(struct ward *ward, enum ward_release how, struct error *err)
{
    struct claim *claim = &ward->claim;
    struct patience patience = {.deadline = monotonic_ns() + WARD_PATIENCE};
    ward->claimed = false;
    int status = lock_claim(ward, false, &patience, err);
    if (status < 0)
        return status == -ENOENT ? status : in_context(ward, "switch off", status, err);
    bool alive = jit_is_alive(&ward->process);
    if (how == RELEASE_PIN || !alive)
        claim->state &= ~CLAIM_PINNED;
    if (how != RELEASE_FORCE && (claim->state & CLAIM_PINNED || claim_held_by_others(claim))) {
        claim_unlock(claim);
        claim_close(claim);
        return 0;
    }
    if (alive && ward->process.runtime == JIT_DOTNET && claim->state & CLAIM_ON &&
        !ward->process.obstacle) {
        /* One that is not listening now finds the request when it is. */
        if (!(claim->state & CLAIM_ANSWERS) || ward_is_stopped(ward))
            patience.deadline = 0;
        status = request_dotnet_logs(&ward->process, DOTNET_NO_LOGS, &patience, err);
    }
    claim_remove(claim);
    if (status < 0 && status != -ETIMEDOUT && jit_is_alive(&ward->process))
        return in_context(ward, "switch off", status == -ENOENT ? -EIO : status, err);
    return 1;
}

void ward_trim_logs(const struct ward *ward)
{
    for (enum jit_log_kind kind = 0; kind < JIT_LOG_KINDS; kind++) {
        char name[JIT_LOG_NAME_SIZE];
        int fd = jit_open_log(&ward->process, ward->claim.folder,
                              jit_log_name(&ward->process, kind, name));
        struct stat file;
        if (fd < 0)
            continue;
        if (fstat(fd, &file) == 0 && file.st_size > KEPT_TAIL &&
            jit_holds_file(&ward->process, &file)) {
            snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
            int writable = open(name, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
            if (writable >= 0) {
                fallocate(writable, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                          file.st_size - KEPT_TAIL);
                close(writable);
            }
        }
        close(fd);
    }
}
