/* What the formats for a terminal share: the heading, figures, and text fitted to a width. */
#pragma once

#include "report/format/format.h"

enum table_colour {
    COLOUR_NONE,
    COLOUR_BOLD,
    COLOUR_DIM,
    COLOUR_MORE,
    COLOUR_LESS,
};

/* One line that says what the profile holds, or two for a comparison, if the style has it. */
void table_put_summary(struct view *view);
/* Starts a colour, or with COLOUR_NONE ends it, if the view has colours. */
void table_paint(struct view *view, enum table_colour colour);

double table_percent(double part, double whole);
/* Each appends a right-aligned cell and a gap. */
void table_put_title(struct view *view, const char *title, int width);
void table_put_share(struct view *view, double part, double whole);
void table_put_change(struct view *view, double points);
/* `carry` is as for round_carrying. */
void table_put_weight(struct view *view, double weight, double *carry);
void table_put_weight_title(struct view *view);
/* Whether weights are shown as times or sizes. Only then does a comparison have these two. */
bool table_has_units(const struct view *view);
void table_put_difference(struct view *view, double difference);
void table_put_difference_title(struct view *view);

/* How many of that many lines the view's limit leaves, and the line that counts the others. */
size_t table_lines_shown(const struct view *view, size_t lines);
void table_put_rest(struct view *view, size_t lines);

enum {
    TABLE_SHARE_WIDTH = 7,
    TABLE_GAP = 2,
};

/* The columns that clean text takes on a terminal. */
size_t table_columns(const char *text);
/* Appends clean text, less its middle if it is wider than `most`. Returns the columns taken. */
size_t table_put_fitted(struct buf *out, const char *text, size_t most);
/* The same for a function. A method that is too wide first loses its signature. */
void table_put_function(struct buf *out, const char *name, size_t most);
/* The columns left on the current line, for a name; never so few that nothing can be read. */
size_t table_room(const struct view *view);
