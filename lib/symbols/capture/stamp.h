/* Copies a stream, with a build-id on each mapping whose file can be found. */
#pragma once

#include "stream/reader.h"
#include "stream/writer.h"
#include "symbols/capture/copier.h"

/* All borrowed. */
struct stamp_options {
    const char *store;
    struct copier *copier; /* NULL for ids alone */
    struct gate *root;     /* the one place to look for files, or NULL */
    pid_t pid;             /* the process whose root that is, or 0 */
};

/* A failure to write is left for the writer to report. */
int stamp_stream(struct reader *reader, struct writer *writer, const struct stamp_options *options,
                 struct error *err);
