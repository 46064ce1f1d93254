/* A ranking as lines of text, for a screen or for a file. */
#pragma once

#include "report/live/ranking.h"

struct tables {
    const struct ranking *ranking;
    const struct live_window *latest;
    double kernel_cores;        /* the CPU use by the kernel's accounts; NAN if unknown */
    size_t width;               /* 0 for any */
    size_t shown[RANKED_KINDS]; /* how many lines of each; set by tables_fit */
    /* On a screen, titles are bold and this line of the rankings is marked. */
    bool on_screen;
    size_t cursor;
};

/* Shares out `height` lines, with the heading and the titles. */
void tables_fit(struct tables *tables, size_t height);
/* The line at the cursor, or NULL. */
const struct rank_line *tables_chosen(const struct tables *tables, enum ranked *kind);
void tables_write(const struct tables *tables, struct buf *out);
/* Appends one line of clean text, cut to the width. */
void tables_put_line(const struct tables *tables, const char *style, const char *text,
                     struct buf *out);
