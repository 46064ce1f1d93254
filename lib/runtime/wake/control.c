#include "runtime/wake/control.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "runtime/process/advice.h"

enum {
    RESERVE_MAX = 64 << 20,
    RESERVE_LEAST = 1 << 20,
    RESERVE_PART = 8, /* of a small disk */
    BLOCK_SIZE = 512, /* of st_blocks */
    KEPT_TAIL = 256 << 10,
    KEPT_TAIL_AT_EASE = 4 << 20, /* which jitmapmerge may not have read */
};

static int in_context(const struct log_control *control, const char *action, int status,
                      struct error *err)
{
    if (status >= 0)
        return status;
    struct error cause = *err;
    fail(err, -status, "cannot %s %s (pid %d): %s", action, control->process.stat.comm,
         control->process.pid, cause.text);
    error_fix(err, "%s", cause.fix);
    return status;
}

int control_open(struct log_control *control, pid_t pid, struct error *err)
{
    *control = (struct log_control){.claim = {.folder = -1, .fd = -1}};
    struct proc_status thread;
    int status =
        jit_inspect(proc_status(pid, &thread) == 0 ? thread.process : pid, &control->process);
    if (status == 0 && !proc_stat_alive(&control->process.stat))
        status = -ESRCH;
    if (status < 0) {
        fail(err, -status, "cannot look at pid %d: %s", pid, strerror(-status));
        error_fix(err, status == -ESRCH ? "give the pid of a running process, as ps shows it here"
                                        : "run as that process's user, or as root");
        return status;
    }
    claim_open(&control->claim, &control->process);
    return 0;
}

void control_close(struct log_control *control)
{
    claim_close(&control->claim);
    jit_process_free(&control->process);
}

bool control_logs_already(const struct log_control *control)
{
    const struct jit_process *process = &control->process;
    const struct runtime_waker *waker = process->runtime ? process->runtime->waker : NULL;
    /* A jitdump that was switched off may stay mapped. */
    if (jit_is_writing(process, JIT_LOG_MAP) ||
        (waker && waker->switch_off ? jit_is_writing(process, JIT_LOG_DUMP)
                                    : process->dump_path != NULL))
        return true;
    /* Some runtimes open their map for each line. */
    struct stat file;
    return !waker && jit_stat_log(process, control->claim.folder, JIT_LOG_MAP, &file) &&
           (u64)(file.st_mtime + 1) * NS_PER_SECOND > proc_start_realtime_ns(&process->stat);
}

bool control_logs_to_memory(const struct log_control *control)
{
    struct statfs disk;
    return fstatfs(control->claim.folder, &disk) == 0 &&
           (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC);
}

u64 control_log_size(const struct log_control *control)
{
    u64 size = 0;
    struct stat file;
    for (enum jit_log_kind kind = 0; kind < JIT_LOG_KINDS; kind++)
        if (jit_stat_log(&control->process, control->claim.folder, kind, &file))
            size += (u64)file.st_blocks * BLOCK_SIZE;
    return size;
}

u64 control_log_memory(const struct log_control *control)
{
    return control_logs_to_memory(control) ? control_log_size(control) : 0;
}

bool control_is_stopped(const struct log_control *control)
{
    struct proc_stat now;
    return proc_stat(control->process.pid, &now) == 0 && now.state == 'T';
}

bool control_folder_is_nearly_full(const struct log_control *control)
{
    struct statvfs disk;
    if (fstatvfs(control->claim.folder, &disk) < 0 || !disk.f_blocks)
        return false;
    u64 reserve = MIN((u64)disk.f_blocks * disk.f_frsize / RESERVE_PART, RESERVE_MAX);
    return (u64)disk.f_bavail * disk.f_frsize < MAX(reserve, RESERVE_LEAST);
}

int control_may_list(struct log_control *control, const struct patience *patience,
                     struct error *err)
{
    const struct runtime_waker *waker = control->process.runtime->waker;
    if (!waker->check_listing)
        return 0;
    int status = control->must_not_list
                     ? -EBUSY
                     : waker->check_listing(control->process.pid, patience, &control->why_not);
    control->must_not_list = status == -EBUSY;
    if (status < 0)
        *err = control->why_not;
    return status;
}

/* A request to a stopped process would be carried out after we have gone. */
static int check_fit(struct log_control *control, const struct patience *patience,
                     struct error *err)
{
    if (control_is_stopped(control)) {
        fail(err, EAGAIN, "it is stopped");
        error_fix(err, "let it go on with 'kill -CONT %d'", control->process.pid);
        return -EAGAIN;
    }
    if (control_folder_is_nearly_full(control)) {
        fail(err, ENOSPC, "its folder '%s' is nearly full", control->process.log_folder);
        error_fix(err, "free some space there");
        return -ENOSPC;
    }
    return control_may_list(control, patience, err);
}

static struct wake_request request_of(const struct log_control *control,
                                      const struct patience *patience)
{
    return (struct wake_request){&control->process, control->claim.folder, patience};
}

static bool writes_snapshots(const struct log_control *control)
{
    return jit_logs_of(control->process.runtime)->snapshots;
}

static int ask(struct log_control *control, bool renew, const struct patience *patience,
               struct error *err)
{
    const struct runtime_waker *waker = control->process.runtime->waker;
    struct wake_request request = request_of(control, patience);
    struct claim *claim = &control->claim;
    claim->state &= ~(CLAIM_ANSWERS | CLAIM_ADOPTED);
    claim_save(claim);
    u64 start = monotonic_ns();
    int status = (renew ? waker->renew : waker->switch_on)(&request, err);
    control->map_cost = monotonic_ns() - start;
    if (status != -ETIMEDOUT)
        claim->state |= CLAIM_ANSWERS;
    return status;
}

static int switch_on(struct log_control *control, const struct patience *patience,
                     struct error *err)
{
    int status = check_fit(control, patience, err);
    if (status < 0)
        return status;
    claim_clear_the_way(&control->claim);
    control->claim.state |= CLAIM_ON;
    status = ask(control, false, patience, err);
    if (status < 0 && status != -ETIMEDOUT)
        claim_remove(&control->claim);
    return status < 0 ? status : LOG_WOKEN;
}

static int lock_claim(struct log_control *control, bool create, const struct patience *patience,
                      struct error *err)
{
    u64 deadline = MIN(patience->deadline, monotonic_ns() + WAKE_PATIENCE);
    int status = control->claim.folder < 0 ? control->claim.folder
                                           : claim_lock(&control->claim, create, deadline);
    if (status == -ETIMEDOUT) {
        fail(err, EAGAIN, "it has not answered another recording yet");
        error_fix(err, "check that it is not hung or frozen, and try again");
        return -EAGAIN;
    }
    if (status < 0) {
        fail(err, -status, "its folder '%s' cannot be written: %s", control->process.log_folder,
             strerror(-status));
        error_fix(err, "give it a writable /tmp, and run as its user or as root");
    }
    return status;
}

static int repair(struct log_control *control, const struct patience *patience, struct error *err)
{
    struct wake_request request = request_of(control, patience);
    int status = check_fit(control, patience, err);
    return status < 0 ? status : control->process.runtime->waker->renew(&request, err);
}

static int wake_claimed(struct log_control *control, bool adopt, const struct patience *patience,
                        struct error *err)
{
    struct claim *claim = &control->claim;
    bool can_map = writes_snapshots(control) && !control->process.obstacle && !control->only_adopt;
    int status = claim->state & CLAIM_ON ? LOG_SHARED : LOG_ADOPTED;
    if (claim->state & CLAIM_ON && can_map && check_fit(control, patience, err) == 0)
        ask(control, true, patience, err);
    else if (!(claim->state & CLAIM_ON) && (!adopt || can_map))
        status = switch_on(control, patience, err);
    else if (!(claim->state & CLAIM_ON))
        claim->state = CLAIM_ON | CLAIM_ANSWERS | (control->only_adopt ? CLAIM_ADOPTED : 0);

    control->claimed = claim->state & CLAIM_ON;
    if (control->claimed) {
        claim->state |= control->pin ? CLAIM_PINNED : 0;
        claim_hold(claim);
        claim_unlock(claim);
    } else if (claim->fd >= 0) {
        claim_remove(claim);
    }
    return status;
}

int control_wake(struct log_control *control, const struct patience *patience, struct error *err)
{
    const struct jit_process *process = &control->process;
    bool adopt = control->launched && process->logs_by_launch;
    if (control->only_adopt && !adopt)
        return LOG_WORKING;
    /* Before the claim is looked for, so that another recording's log is not taken for the user's.
     */
    bool has_own_log = process->logs_by_request || control_logs_already(control);
    int status = lock_claim(control, false, patience, err);
    if (status < 0 && status != -EAGAIN && !adopt) {
        if (process->log_has_stopped && !process->obstacle) {
            status = repair(control, patience, err);
            control->repaired = status >= 0;
            return status < 0 ? in_context(control, "wake", status, err) : LOG_REPAIRED;
        }
        if (has_own_log)
            return LOG_WORKING;
        if (process->obstacle)
            return jit_explain(process, err);
    }
    if (status == -ENOENT)
        status = lock_claim(control, true, patience, err);
    if (status == 0)
        status = wake_claimed(control, adopt, patience, err);
    return in_context(control, "wake", status, err);
}

int control_refresh(struct log_control *control, const struct patience *patience, struct error *err)
{
    const struct jit_process *process = &control->process;
    if (!process->runtime || process->obstacle || control_is_stopped(control) ||
        (!writes_snapshots(control) && jit_is_writing(process, JIT_LOG_DUMP)))
        return 0;
    if (control->repaired)
        return in_context(control, "refresh", repair(control, patience, err), err);
    int status = lock_claim(control, false, patience, err);
    if (status < 0)
        return in_context(control, "refresh", status, err);
    if (control->claim.state & CLAIM_ON && !(control->claim.state & CLAIM_ADOPTED) &&
        (status = control_may_list(control, patience, err)) == 0)
        status = ask(control, true, patience, err);
    claim_unlock(&control->claim);
    return in_context(control, "refresh", status, err);
}

static void trim_logs(const struct log_control *control, off_t tail)
{
    const struct jit_process *process = &control->process;
    for (enum jit_log_kind kind = 0; kind < JIT_LOG_COMPANION; kind++) {
        char name[JIT_LOG_NAME_SIZE];
        struct stat file;
        int fd = gate_open_at(process->gate, control->claim.folder,
                              jit_log_name(process, kind, name), O_RDONLY, &file);
        if (fd < 0)
            continue;
        if (file.st_size > tail && jit_holds_file(process, &file))
            gate_punch(process->gate, fd, file.st_size - tail);
        close(fd);
    }
}

static int begin_anew(struct log_control *control, const struct patience *patience,
                      struct error *err)
{
    const struct jit_process *process = &control->process;
    struct wake_request request = request_of(control, patience);
    int status = process->runtime->waker->switch_off(&request, err);
    if (status < 0)
        return status;
    struct stat dump;
    control->leaks_dumps = jit_stat_log(process, control->claim.folder, JIT_LOG_DUMP, &dump) &&
                           jit_holds_file(process, &dump);
    jit_remove_logs(process, control->claim.folder);
    return ask(control, false, patience, err);
}

int control_restart(struct log_control *control, const struct patience *patience, struct error *err)
{
    struct claim *claim = &control->claim;
    if (!control->process.runtime->waker->switch_off || control_is_stopped(control))
        return 0;
    int status = lock_claim(control, false, patience, err);
    if (status < 0)
        return in_context(control, "renew the log of", status, err);
    if (claim->state & CLAIM_ON && !(claim->state & CLAIM_PINNED) && !claim_held_by_others(claim)) {
        trim_logs(control, KEPT_TAIL_AT_EASE);
        if (!control->leaks_dumps && control_may_list(control, patience, err) == 0)
            status = begin_anew(control, patience, err);
    }
    claim_unlock(claim);
    return in_context(control, "renew the log of", status, err);
}

int control_release(struct log_control *control, enum control_release how, struct error *err)
{
    struct claim *claim = &control->claim;
    struct patience patience = {.deadline = monotonic_ns() + WAKE_PATIENCE};
    control->claimed = false;
    int status = lock_claim(control, false, &patience, err);
    if (status < 0)
        return status == -ENOENT ? status : in_context(control, "switch off", status, err);
    bool alive = jit_is_alive(&control->process);
    if (how == RELEASE_PIN || !alive)
        claim->state &= ~CLAIM_PINNED;
    if (how != RELEASE_FORCE && (claim->state & CLAIM_PINNED || claim_held_by_others(claim))) {
        claim_unlock(claim);
        claim_close(claim);
        return 0;
    }
    const struct runtime *runtime = control->process.runtime;
    if (alive && claim->state & CLAIM_ON && runtime && !control->process.obstacle &&
        runtime->waker->switch_off) {
        /* One that is not listening now finds the request when it is. */
        if (!(claim->state & CLAIM_ANSWERS) || control_is_stopped(control))
            patience.deadline = 0;
        struct wake_request request = request_of(control, &patience);
        status = runtime->waker->switch_off(&request, err);
    }
    claim_remove(claim);
    if (status < 0 && status != -ETIMEDOUT && jit_is_alive(&control->process))
        return in_context(control, "switch off", status == -ENOENT ? -EIO : status, err);
    return 1;
}

void control_trim_logs(const struct log_control *control)
{
    trim_logs(control, KEPT_TAIL);
}
