/* A pipe stream on stdout, for a program that must never wait for its reader. Append whole records
 * to `bytes` and release them: what the reader cannot take yet stays here. Zero is closed. */
#pragma once

#include "base/buf.h"
#include "base/file.h"

struct outlet {
    struct buf bytes;
    size_t written;
    size_t released;
    bool opened;
    int flags; /* stdout's, as they were */
    int error; /* the first errno */
};

/* Writes the opening that every stream has. */
int outlet_open(struct outlet *outlet, struct error *err);
/* Lets go of all that has been appended, and writes what the reader can take now. */
void outlet_release(struct outlet *outlet);
/* Writes more of what was released. */
void outlet_write(struct outlet *outlet);
/* Writes the rest, however long that takes, and lets the reader see the end of the stream. */
int outlet_close(struct outlet *outlet, struct error *err);

static inline bool outlet_is_blocked(const struct outlet *outlet)
{
    return outlet->written < outlet->released;
}

static inline size_t outlet_backlog(const struct outlet *outlet)
{
    return outlet->bytes.size - outlet->written;
}

enum {
    OUTLET_BACKLOG_LIMIT = 32 << 20,
};

/* Whether the reader is so far behind that samples should be dropped, and counted as lost. */
static inline bool outlet_is_congested(const struct outlet *outlet)
{
    return outlet_backlog(outlet) > backlog_limit(OUTLET_BACKLOG_LIMIT);
}
