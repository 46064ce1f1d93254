/* Copies one JIT log into the journal as it grows, and gives each method a time. */
#pragma once

#include <sys/stat.h>

#include "base/map.h"
#include "runtime/jitlog/jitlog.h"
#include "runtime/merge/journal.h"
#include "runtime/process/unflushed.h"

/* The times that a jitdump can hold if its clock is the stream's. */
struct follow_clock {
    u64 earliest;
    u64 latest;
    bool live; /* the writer runs here and now, so the time of reading says something */
};

struct follower {
    struct jitlog *log;
    u32 process;
    struct stat file;
    bool stale;     /* what it holds now was written by an earlier process */
    bool snapshots; /* each writing lists all the code anew */
    bool behind;    /* the last turn ended before the file did */
    bool failed;
    u64 methods;
    u64 grew_at;

    u64 read_at;     /* the last time that all of it had been read */
    u64 unseen_from; /* the earliest that what is read next can have been compiled */
    u64 listed_at;   /* of the last snapshot */
    struct map listed, listed_before;
    u32 pauses;
    bool clock_judged;
    bool clock_wrong;
    u64 last_time;   /* of the latest entry */
    bool restarted;  /* since then */
    u64 ended_at;    /* as the journal was last told */
    u64 had_room_at; /* on its disk */
    bool has_transients;
    u64 backlog_end;    /* what it held at the first reading had been written by then */
    u64 progress_at;    /* when the journal was last told how far it was read */
    bool progress_told; /* with backlog_end */
    struct unflushed unflushed;
};

/* Takes over `fd`. `name` is for messages. */
NEVER_NULL struct follower *follow_new(int fd, const char *name, u32 process);
/* Reads on, until the file's end or the monotonic `deadline`. A failure is final. */
int follow_read(struct follower *follower, struct journal *journal,
                const struct follow_clock *clock, u64 deadline, struct error *err);
/* Takes the end of a jitdump from its live writer's buffer, for the next follow_read. */
void follow_peek(struct follower *follower, const struct jit_process *writer);
/* Says in the journal that the log may lack what was compiled after its last entry, or after
 * `complete_until` if that is later. A further entry revokes it. */
void follow_note_end(struct follower *follower, struct journal *journal, u64 complete_until);
/* Says in the journal that there is no more to follow. It `broke_off` if its writer left it in the
 * middle of a record, as one may when a write fails. */
void follow_note_last(struct follower *follower, struct journal *journal, bool broke_off);
/* Notes what was skipped or cut. Only a `complete` log must end on a whole record. */
void follow_report(const struct follower *follower, bool complete);
void follow_free(struct follower *follower);
