/* Reads a recording into a profile. */
#pragma once

#include "perfio/reader.h"
#include "profile/filter.h"
#include "symbolize/symbolize.h"

/* Takes the samples that are shown, in the stream's order. False ends the reading, as a success. */
typedef bool sample_sink(void *context, const struct profile_sample *sample);

/* Everything is borrowed for the call. */
struct load_options {
    const char *label;
    const char *verdict; /* a path for verdict_read, or NULL */
    bool base;           /* of a comparison */
    struct symbolize_options symbols;
    struct profile_filter filter;
    const char *event; /* NULL for the one with most samples */

    enum address_detail addresses;
    bool rows;         /* sum the samples into rows */
    bool timeline;     /* and keep when they fell */
    sample_sink *sink; /* may be NULL */
    void *context;
};

/* Adds one trace. If the filters leave nothing of it, it has no samples, and that is no error. */
int profile_load(struct profile *profile, struct reader *reader, const struct load_options *options,
                 struct error *err);
