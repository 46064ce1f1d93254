/* Copies a stream, with a build-id on each mapping whose file can be found. */
#pragma once

#include "keeper.h"
#include "perfio/reader.h"
#include "perfio/writer.h"

/* All borrowed. */
struct stamp_options {
    const char *store;
    struct keeper *keeper; /* NULL for ids alone */
    int root;              /* the one place to look for files, or -1 */
    pid_t pid;             /* the process whose root that is, or 0 */
};

/* A failure to write is left for the writer to report. */
int stamp_stream(struct reader *reader, struct writer *writer, const struct stamp_options *options,
                 struct error *err);
