/* The lines of /proc/kallsyms, and of the store's copy of it. */
#pragma once

#include "base/cursor.h"

enum {
    KALLSYMS_SIZE_MAX = 256 << 20
};

/* The strings borrow from the text, and have no NUL. */
struct kallsyms_line {
    u64 address;
    char type;
    const char *name;
    size_t name_length;
    const char *module; /* with its brackets; empty for the kernel itself */
    size_t module_length;
    struct cursor whole; /* with its newline */
};

/* Takes the next whole line that is well formed. False at the end, which leaves a partial line. */
bool kallsyms_next(struct cursor *text, struct kallsyms_line *line);
bool kallsyms_is_code(const struct kallsyms_line *line);
bool kallsyms_is_named(const struct kallsyms_line *line, const char *name);
