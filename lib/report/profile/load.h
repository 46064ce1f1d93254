/* Reads a recording into a profile. */
#pragma once

#include "report/profile/filter.h"
#include "stream/reader.h"
#include "symbols/naming/symbolize.h"

/* Takes the samples that are shown, in the stream's order. False ends the reading, as a success. */
typedef bool sample_sink(void *context, const struct profile_sample *sample);

enum frames_shown {
    FRAMES_BY_FORMAT,
    FRAMES_SCRIPT, /* an interpreter's own frames are charged to the script function above them */
    FRAMES_ALL,
};

/* Everything is borrowed for the call. */
struct load_options {
    const char *label;
    const char *path;    /* of the recording, if it may be read a second time; or NULL */
    const char *verdict; /* a path for verdict_read, or NULL */
    bool base;           /* of a comparison */
    struct symbolize_options symbols;
    struct profile_filter filter;
    const char *event; /* NULL for the one with most samples */
    enum weighing weighing;
    bool by_name; /* groups are told apart by name alone, as a comparison needs */

    bool drops_versions;  /* from symbols, such as "@@GLIBC_2.34" */
    bool splits_nameless; /* code with no symbols is told apart by function */

    enum frames_shown frames; /* as asked; render settles the next two from it */
    bool rows_hide_interpreter;
    bool sink_hides_interpreter;

    enum address_detail addresses;
    bool rows;               /* sum the samples into rows */
    bool timeline;           /* and keep when they fell */
    bool alternatives;       /* for the events that are not shown too */
    bool moments;            /* and each one's place in time */
    size_t rows_size_max;    /* see thin.h; 0 for no limit */
    sample_sink *sink;       /* may be NULL */
    bool sink_needs_lengths; /* it calls profile_length */
    void *context;
};

/* Adds one trace. If the filters leave nothing of it, it has no samples, and that is no error. */
int profile_load(struct profile *profile, struct reader *reader, const struct load_options *options,
                 struct error *err);
