/* The journal: what capture copied from the JIT logs, for resolve. It is one file that only grows,
 * and is good up to wherever it was cut. */
#pragma once

#include "base/buf.h"
#include "base/msg.h"
#include "stream/header.h"
#include "stream/sample.h"

enum journal_kind {
    JOURNAL_PROCESS = 1, /* may be repeated: the last one counts */
    JOURNAL_LOAD,
    JOURNAL_MOVE,
    JOURNAL_SILENCE, /* nothing was logged after `time`, until `start` */
    JOURNAL_READ,    /* the log was followed until `time`; what it held at first dates from
                        before `start` */
    JOURNAL_UNLOAD,  /* the range holds no code any more */
    JOURNAL_FRAME,   /* a name with a made-up address; `process` is its runtime's number */
};

enum {
    JOURNAL_TIMED = 1,     /* a method from a jitdump, not from a perf map */
    JOURNAL_TRANSIENT = 2, /* a method whose address is soon used again */
    JOURNAL_BLOCK = 4,     /* a range that other methods may lie inside */
    JOURNAL_GIVEN = 8,     /* a process named by --jit: it stands for any with that pid */
    JOURNAL_NO_FRAME_POINTERS = 16,
};

/* A load's name follows it. */
struct journal_record {
    u8 kind;
    u8 flags;
    u16 name_size;
    u32 process; /* dense, from 0 */
    u64 time;    /* for a process, a moment at which it had its pid */
    union {
        struct {
            u64 start;
            u64 size;
            u64 moved_from;
        };
        struct {
            u64 forked_at;
            u32 parent; /* 1 + the process that it was forked from before the recording; or 0 */
            s32 pid;
            u8 runtime;
            u8 obstacle;
            u32 mark; /* under which our own programs file its names; or 0 */
        };
    };
};

/* Zero is a journal with no file yet: records wait in memory for one. */
struct journal {
    bool open;
    bool is_filed; /* in the store, under a key */
    int fd;
    int failure; /* the first negative errno of a write */
    struct buf pending;
    u32 process_count;
    u64 record_count;
    u64 compacted_size;
};

/* JOURNAL_TRANSIENT and JOURNAL_BLOCK, as any runtime means a logged name, which may be NULL. */
u8 journal_flags_of(const char *name);

/* A stream's journal is filed in the store under one of its first samples. The caller frees the
 * paths. */
u64 journal_key(const struct sample *sample);
char *journal_folder(const char *store);
char *journal_path(const char *store, u64 key);
/* A stream that is to lose its first samples has its journal filed under its header. */
u64 journal_header_key(const struct stream_header *header);
/* Files a journal, if there is one, under another key too. */
void journal_link(const char *store, u64 key, u64 other_key);

int journal_create(struct journal *journal, const char *store, u64 key, struct error *err);
/* Goes on at the end of a file, new or not. A negative `fd` is a failure, with errno set. */
int journal_adopt(struct journal *journal, int fd);
/* In a nameless file. */
int journal_create_scratch(struct journal *journal, struct error *err);
void journal_add(struct journal *journal, const struct journal_record *record, const char *name);
int journal_flush(struct journal *journal);
void journal_close(struct journal *journal);

/* A nameless file in $TMPDIR, or in memory where that cannot be written. */
int journal_scratch_file(struct error *err);

/* Zero but for `fd`, which it borrows, to begin. Free `window` at the end. */
struct journal_reader {
    int fd;
    u64 next;
    struct buf window;
    u64 window_at;
};

/* False at the end. `name_at` is the offset of the record's name. */
bool journal_next(struct journal_reader *reader, struct journal_record *record, u64 *name_at);
/* Valid until the reader's next call, and not terminated. NULL if it cannot be read. */
const char *journal_name(struct journal_reader *reader, u64 name_at, size_t size);
