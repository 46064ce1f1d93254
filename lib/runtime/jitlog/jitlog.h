/* Reads what JIT compilers log about their code: perf maps and jitdumps, told apart by content.
 * A reader can follow a file that is still being written. */
#pragma once

#include "base/msg.h"

enum {
    JITLOG_NAME_MAX = 16 * 1024,    /* a longer name is cut */
    JITLOG_RECORD_MAX = 64 << 20,   /* a longer jitdump record means a corrupt file */
    JITLOG_CODE_SIZE_MAX = 1 << 30, /* a longer method is skipped */
};

/* What jitlog_next returns, besides a negative errno. */
enum {
    JITLOG_END = 0, /* of the file as it is now */
    JITLOG_ENTRY = 1,
    JITLOG_PAUSE = 2, /* much was read and no entry found: a live caller can attend to its pipe */
};

/* One method. Pointers borrow from the reader, until its next call. */
struct jit_entry {
    u64 start;
    u64 size;
    u64 time;         /* 0 in a perf map */
    const char *name; /* NULL for a move, which keeps the name that the code had */
    u64 moved_from;
    /* From the unwinding record before a load, if any: an .eh_frame, then its .eh_frame_hdr in
     * the last `unwind_header_size` bytes. Their relative addresses assume that they follow the
     * code, at start + size rounded up to 8. */
    const u8 *unwind;
    size_t unwind_size;
    size_t unwind_header_size;
};

struct jitlog_info {
    bool is_dump;
    bool arch_clock; /* the dump says that its times count processor cycles */
    u32 pid;         /* from the dump's header: the writer's, in its innermost namespace */
    u64 header_time;
    u64 skipped; /* lines or records that made no sense */
    bool cut;    /* the file ends inside a line or record */
};

struct jitlog;

/* Takes over `fd`, and reads it from its start. `name` is for messages, and is copied. */
NEVER_NULL struct jitlog *jitlog_from_fd(int fd, const char *name);
void jitlog_close(struct jitlog *log);

/* Says that the file will not grow, so that a last line needs no newline. */
void jitlog_set_complete(struct jitlog *log);

/* Gives entries in file order. After JITLOG_END it may be called again, for what was appended.
 * After a failure it gives JITLOG_END. */
int jitlog_next(struct jitlog *log, struct jit_entry *entry, struct error *err);

/* If the file was truncated or rewritten since the last read, goes back to its start and
 * returns true. A follower calls this before each round of jitlog_next. */
bool jitlog_rewind_if_rewritten(struct jitlog *log);

/* After JITLOG_END: takes bytes that the file will have at `offset`, as if it had them now. */
void jitlog_supply(struct jitlog *log, u64 offset, const void *data, size_t size);

const struct jitlog_info *jitlog_info(const struct jitlog *log);
int jitlog_fd(const struct jitlog *log);
const char *jitlog_name(const struct jitlog *log);

/* Whether a mapped file is a jitdump, "jit-NSPID.dump". `nspid` may be NULL. */
bool jitlog_is_dump_path(const char *path, u32 *nspid);
