/* The output formats. Each writes a loaded profile, or takes the samples while it loads. */
#pragma once

#include "output.h"
#include "profile/load.h"

/* How the tables look. */
struct view_style {
    size_t width; /* in columns; 0 for no limit */
    bool colour;
    u64 limit;         /* of lines; 0 for all */
    bool fills_screen; /* the limit was not asked for */
    bool brief;        /* no heading */
    bool by_total;
    bool callers;
    const char *focus; /* part of a function's name, or NULL */
    double min_percent;
};

struct view {
    struct profile *profile;
    struct view_style style;
    struct output *out;
    void *state; /* of a format that takes samples; its end function frees it */
};

void format_top(struct view *view);
void format_tree(struct view *view);
void format_folded(struct view *view);
void format_pprof(struct view *view);
void format_speedscope(struct view *view);
void format_html(struct view *view);

/* These sinks take a struct view. */
sample_sink format_script_sample;
void format_script_end(struct view *view);
sample_sink format_perfview_sample;
void format_perfview_end(struct view *view);
