/* Inside profile: samples set aside in a temporary file until it is known which are wanted.
 * Zero is empty. */
#pragma once

#include <stdio.h>

#include "base/msg.h"
#include "report/profile/profile.h"

struct backlog {
    FILE *file;
    bool reading;
    u32 *frames;
    size_t capacity;
};

int backlog_add(struct backlog *backlog, const struct profile_sample *sample, struct error *err);
/* After the last backlog_add: 1 with the next sample, valid until the next call; 0 at the end; or
 * a negative errno. */
int backlog_next(struct backlog *backlog, struct profile_sample *sample, struct error *err);
void backlog_free(struct backlog *backlog);
