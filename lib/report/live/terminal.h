/* A full screen on stdout, and its keys. One to a process. */
#pragma once

#include <termios.h>

#include "base/buf.h"

/* Any other key is its byte. */
enum key {
    KEY_NONE = 0,
    KEY_ENTER = '\n',
    KEY_ESCAPE = 0x1b,
    KEY_BACKSPACE = 0x7f,
    KEY_UP = 0x100,
    KEY_DOWN,
    KEY_GONE, /* the terminal was hung up */
};

struct terminal {
    int keys_fd;
    struct termios found;
    u8 typed[64];
    size_t typed_size, typed_at;
};

/* Whether stdout is a terminal that can move its cursor, and we are in its foreground. */
bool terminal_is_ours(void);
/* Ctrl-C still interrupts. The keys that would suspend or kill us do nothing. */
void terminal_enter(struct terminal *terminal);
/* Leaves it as it was found. */
void terminal_leave(struct terminal *terminal);
void terminal_size(size_t *width, size_t *height);
/* Replaces the screen with these lines, which must fit it. */
void terminal_show(const struct buf *lines);
/* The next key that has been typed, with no waiting. */
int terminal_key(struct terminal *terminal);
