/* The command line. */
#pragma once

#include "report/render.h"
#include "report/rise/rise.h"

enum action {
    ACTION_RENDER,
    ACTION_COMPARE,
    ACTION_CHECK,
    ACTION_TRAITS,
    ACTION_FORMATS,
};

/* Strings are borrowed from argv. */
struct request {
    enum action action;
    struct render_job job;
    struct recording *recordings; /* the job's */
    size_t recording_capacity;
    const char **symbol_paths;
    struct rise_limit limit;
    bool json;
};

/* Exits on misuse. */
void request_parse(struct request *request, int argc, char **argv);
/* For ACTION_COMPARE. Returns the exit status. */
int request_compare(const struct request *request);
void request_free(struct request *request);
