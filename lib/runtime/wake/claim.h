/* A file beside a runtime's logs that says that they are ours, and who still needs them. It lies
 * in the target so that recordings from any namespace see it, and holding it is a lock on it, so
 * that a holder that is killed lets go. */
#pragma once

#include "runtime/process/logs.h"

enum {
    CLAIM_ON = 1,      /* we switched the log on */
    CLAIM_PINNED = 2,  /* by a plain `jitwake PID`, so it stays on until --off */
    CLAIM_ANSWERS = 4, /* the runtime answered the last request */
    CLAIM_ADOPTED = 8, /* it logs by the settings of its launch, and was never asked */
};

/* `process` is borrowed. */
struct claim {
    const struct jit_process *process;
    int folder;
    int fd;
    u8 state;
    u8 runtime; /* as the file says, for a process that can no longer be inspected */
    char name[JIT_LOG_NAME_SIZE];
};

/* Finds the folder, and touches nothing. Returns 0 or a negative errno; close it either way. */
int claim_open(struct claim *claim, const struct jit_process *process);
void claim_close(struct claim *claim);

/* Takes the one turn to act on the runtime, and reads `state`. -ENOENT if there is no claim and
 * `create` is false; -ETIMEDOUT at the deadline. */
int claim_lock(struct claim *claim, bool create, u64 deadline);
/* Writes `state`, and ends the turn. */
void claim_unlock(struct claim *claim);

/* The rest need the turn. */
void claim_save(struct claim *claim);
void claim_hold(struct claim *claim);
bool claim_held_by_others(const struct claim *claim);
/* Moves whatever has the logs' names out of the runtime's way. */
void claim_clear_the_way(struct claim *claim);
/* Removes the logs and the claim, and puts back what was moved. That ends the turn. */
void claim_remove(struct claim *claim);

/* Clears up, in our own /tmp, after a woken process that has ended. False if it left nothing. */
bool claim_remove_orphans(pid_t pid);
