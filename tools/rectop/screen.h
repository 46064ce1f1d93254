/* rectop on a terminal: what is drawn below the tables, and what the keys do. */
#pragma once

#include "report/live/tables.h"
#include "report/live/terminal.h"

/* Zero but for the first three, which it borrows. */
struct screen {
    struct ranking *ranking;
    struct tables *tables;
    char *const *save_command; /* NULL if there is none */

    struct terminal terminal;
    enum ranked narrowed[RANKED_KINDS]; /* in the order chosen */
    char *narrowed_labels[RANKED_KINDS];
    size_t narrowed_count;
    bool typing, paused, quit;
    struct buf typed;

    pid_t saver;
    int saver_fd;    /* its messages */
    struct buf said; /* by every saver so far */
    char *status;
};

/* Takes the keys that have been typed, and the news of a saving. */
void screen_attend(struct screen *screen);
void screen_draw(struct screen *screen);
/* Gives the terminal back, waits for a saving, and prints what the savings said. */
void screen_end(struct screen *screen);
