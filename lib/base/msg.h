/* Errors that modules return, and the messages that tools print: "tool: what failed: why". */
#pragma once

#include "base/base.h"

/* Owned by the caller, usually on the stack. `fix` may be empty. */
struct error {
    char text[1024];
    char fix[512];
};

/* Fills `err` (which may be NULL), clears its fix and returns -code. */
int fail(struct error *err, int code, const char *format, ...) PRINTF(3, 4);
/* The same with the current errno, whose meaning is appended as the "why". */
int fail_errno(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_fix(struct error *err, const char *format, ...) PRINTF(2, 3);

/* The name is borrowed for the life of the program. */
void msg_set_tool(const char *name);
const char *msg_tool(void);

/* Each writes one line to stderr, with control characters made harmless. */
void msg_error(const char *format, ...) PRINTF(1, 2);
void msg_warn(const char *format, ...) PRINTF(1, 2);
void msg_note(const char *format, ...) PRINTF(1, 2);
void msg_fix(const char *format, ...) PRINTF(1, 2);

/* Prints the error and its fix. Returns 1, the exit status of a failure. */
int msg_report(const struct error *err);
