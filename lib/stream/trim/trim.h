/* Cuts a stretch of time out of a recording's file, which may be growing. The result is a whole
 * pipe stream, which can be cut again. The work comes in steps, so that a live stage can do it
 * between its records. */
#pragma once

#include "base/msg.h"
#include "stream/writer.h"

/* Both ends belong to it. */
struct trim_window {
    u64 from;
    u64 until;
};

struct trim_options {
    struct trim_window window;
    /* For a stream that is to go on: whether a process or thread of which the window has no record
     * may have one later. With this, all that the file has gained by the last step is taken. */
    bool (*may_return)(void *context, s32 id);
    /* Is shown the first sample of a process in the input, and then in the output. May be NULL. */
    void (*take_first)(void *context, const struct record *sample);
    void *context;
    /* Is shown what is written, but for samples. May be NULL. */
    void (*watch)(void *watcher, const struct record *record);
    void *watcher;
};

struct trim;

/* It takes over `fd`, a regular file, and borrows `writer`. `name` is for messages. */
NEVER_NULL struct trim *trim_new(int fd, const char *name, const struct trim_options *options,
                                 struct writer *writer);
/* Goes through that many records. 1 if there is more to do, 0 once done, or a negative errno. */
int trim_step(struct trim *trim, size_t records, struct error *err);
/* Once done: the window, less what lay before the recording's start. An open end is the time of
 * its last record. */
struct trim_window trim_covered(const struct trim *trim);
void trim_free(struct trim *trim);

/* The time that a record stands for ends at: for a wait that is its end. */
u64 trim_end_of(const struct record *record);
/* Reads the file, which it borrows, for the time of its last record. */
int trim_find_end(int fd, const char *name, u64 *end, struct error *err);
