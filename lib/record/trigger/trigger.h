/* Conditions that make a flight recorder save, and the watch for them. */
#pragma once

#include "os/endings.h"

enum {
    TRIGGERS_MAX = 16
};

struct trigger {
    const char *text; /* as given, and borrowed */
    const struct trigger_kind *kind;
    double line;
    bool above;
};

struct triggers {
    struct trigger items[TRIGGERS_MAX];
    size_t count;
    u64 before_ns, after_ns;
    u64 repeat; /* 0 for ever */
};

int triggers_add(struct triggers *triggers, const char *text, struct error *err);
/* Refuses a trigger that can never fire for this target, which has been resolved. */
int triggers_check(const struct triggers *triggers, const struct target *target, struct error *err);
/* Prints the fields that rectrigger(1) describes, until the last trigger or an ending. Returns how
 * many fired. */
u64 triggers_watch(struct triggers *triggers, struct endings *endings);
