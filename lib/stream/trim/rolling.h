/* A live stream's file that holds only its last stretch. Now and then a shorter copy is made beside
 * it, a little with each record, and takes its name. So whoever has it open or linked keeps a whole
 * stream. */
#pragma once

#include "base/file.h"
#include "base/map.h"
#include "stream/trim/trim.h"

/* Set the first group, and zero the rest. `path` is borrowed. */
struct rolling {
    const char *path;
    u64 keep;
    void (*watch)(void *watcher, const struct record *record); /* as for a trim */
    void *watcher;

    u64 start; /* of what the file holds */
    u64 latest;
    struct trim *trim; /* NULL unless a copy is under way */
    int copy_fd;
    char *copy_path;
    struct writer *copy;
    struct map gone;        /* the tasks that /proc lacked at this copy */
    struct map gone_before; /* and at the one before */
};

/* Call it with each record that is written. */
void rolling_note(struct rolling *rolling, const struct record *record);
/* Begins a copy if one is due. */
int rolling_begin_if_due(struct rolling *rolling, struct error *err);
/* Begins one that drops the older half. -ERANGE if the stretch is too short for that. */
int rolling_begin_halving(struct rolling *rolling, struct error *err);
/* Works on the copy for that many records. Once it has taken the file's place, the file's `fd` and
 * `writer` are closed, and replaced by its own. A copy that fails is removed. */
int rolling_step(struct rolling *rolling, size_t records, int *fd, struct writer **writer,
                 struct error *err);
void rolling_free(struct rolling *rolling);
