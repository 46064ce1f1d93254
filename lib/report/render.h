/* Loads recordings into one profile, and writes that in one or more formats. */
#pragma once

#include "report/format/format.h"

/* Everything in these is borrowed. */
struct recording {
    const char *path; /* NULL for stdin */
    const char *store;
    const char *label;
    const char *verdict;
    bool base;
};

struct rendering {
    const struct format *format;
    const char *path; /* NULL for stdout */
};

enum {
    RENDERINGS_MAX = 3
};

struct render_job {
    const struct recording *recordings;
    size_t recording_count;
    struct load_options load; /* what all recordings share */
    enum grouping grouping;
    struct view_style style;
    /* Only the first may have a sink, or colours. */
    struct rendering renderings[RENDERINGS_MAX];
    size_t rendering_count;
    void (*opened)(int fd); /* told of each recording; may be NULL */
};

/* Loads the recordings, and fails if the filters leave nothing. For a sink, `options` has one. */
int render_load(const struct render_job *job, const struct load_options *options,
                struct profile *profile, struct error *err);
/* Returns 0 or a negative errno. */
int render(const struct render_job *job, struct error *err);
