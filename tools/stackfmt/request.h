/* The command line. */
#pragma once

#include "format.h"

struct format {
    const char *name;
    const char *extension; /* of an --output that implies it */
    void (*write)(struct view *view);
    sample_sink *sink; /* if it has one, it needs no rows */
    enum address_detail addresses;
    bool compares;
};

/* Strings are borrowed from argv. */
struct recording {
    const char *path; /* NULL for stdin */
    const char *store;
    const char *label;
    const char *verdict;
    bool base;
};

struct request {
    const struct format *format;
    const char *output;
    const char *page;
    const char *top;
    struct recording *recordings;
    size_t recording_count;
    size_t recording_capacity;
    const char **symbol_paths;
    struct load_options load; /* what all recordings share */
    struct view_style style;
    bool check_only;
};

/* Exits on misuse. */
void request_parse(struct request *request, int argc, char **argv);
void request_free(struct request *request);
