/* Thins samples that come too fast, and keeps their sum and their shares. The bytes are cut into
 * stretches, and one at random in each stands for it, so no pattern in the program can fool it. */
#pragma once

#include "base/base.h"

/* Zero to begin. */
struct thinner {
    u64 stretch; /* in bytes; 0 keeps all */
    u64 passed;  /* of this one */
    u64 chosen;
    u64 random;
    u64 reviewed_at;
    u64 bytes; /* since then */
    u64 kept;
};

/* The bytes that a sample now stands for; 0 to drop it. About `rate` are kept in a second. */
u64 thinner_weigh(struct thinner *thinner, u64 time, u64 bytes, u64 rate);
