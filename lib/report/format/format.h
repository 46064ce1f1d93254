/* The output formats. One is a file that defines a `struct format`, and a line in formats.c. */
#pragma once

#include "report/format/output.h"
#include "report/profile/load.h"

/* How the tables look. */
struct view_style {
    size_t width; /* in columns; 0 for no limit */
    bool colour;
    bool for_people;   /* it goes to a terminal, or was fitted to one */
    u64 limit;         /* of lines; 0 for all */
    bool fills_screen; /* the limit was not asked for */
    bool brief;        /* no heading */
    bool titles_only;  /* of the heading, only the columns' titles */
    bool by_total;
    bool callers;
    const char *focus; /* part of a function's name, or NULL */
    double min_percent;
};

struct view {
    struct profile *profile;
    struct view_style style;
    struct output *out;
    void *state; /* of a format that takes samples; its `write` frees it */
};

enum format_trait {
    FORMAT_COMPARES = 1 << 0,     /* it takes a base */
    FORMAT_GROUPS = 1 << 1,       /* it takes a grouping */
    FORMAT_TABLE = 1 << 2,        /* it is for people to read, and takes a view_style */
    FORMAT_TREE = 1 << 3,         /* it can run to the callers or to the callees */
    FORMAT_FILLS_SCREEN = 1 << 4, /* on a terminal, its first lines must not scroll away */
    FORMAT_NOT_FOR_TERMINAL = 1 << 5,
    FORMAT_SHOWS_VERDICT = 1 << 6,
    FORMAT_KEEPS_TIERS = 1 << 7,    /* JIT names are as they were logged */
    FORMAT_TIMELINE = 1 << 8,       /* it reads the profile's timeline */
    FORMAT_MOMENTS = 1 << 9,        /* it reads the profile's moments */
    FORMAT_LENGTHS = 1 << 10,       /* its sink calls profile_length */
    FORMAT_ALTERNATIVES = 1 << 11,  /* it switches among a trace's events */
    FORMAT_PLAIN_NAMES = 1 << 12,   /* scripts read it, so names are tidied only when asked */
    FORMAT_SCRIPT_FRAMES = 1 << 13, /* FRAMES_SCRIPT is its default */
};

struct format {
    const char *name;
    const char *summary;       /* for the help */
    const char *extensions[2]; /* of an output file that implies it */
    unsigned traits;
    enum address_detail addresses;
    double min_percent; /* of a table, by default */
    /* If it has one, it is given each sample with the view, and the profile needs no rows. */
    sample_sink *sink;
    /* Writes the loaded profile. After a sink it is called even if the loading failed. */
    void (*write)(struct view *view);
};

/* Each gives NULL if there is none. */
const struct format *format_at(size_t index);
const struct format *format_named(const char *name);
const struct format *format_of_path(const char *path);
/* The first that has all these traits. With none, that is the default. */
const struct format *format_with(unsigned traits);

/* "top, tree or html": those that have all these traits. The caller frees it. */
char *format_names(unsigned traits);
/* One line for each: its name, what it is, and its extensions. */
void format_put_help(struct buf *out);
