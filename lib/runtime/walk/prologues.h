/* Steps out of JIT code that may keep no frame pointer, by what its instructions do to the stack.
 * They are read from the live process. */
#pragma once

#include "base/intern.h"
#include "runtime/calls.h"

/* Start with only `calls.host` and `often_frameless` set. */
struct prologues {
    struct calls calls;
    bool often_frameless; /* so code that cannot be read may have skipped a caller */
    struct intern rows;
    struct cached_row *cache;
};

/* A hook's `step` and `follow`, for a frame in such code. */
enum hook_result prologues_step(struct prologues *prologues, struct walk_frame *frame);
enum hook_result prologues_follow(struct prologues *prologues, struct walk_frame *frame);
void prologues_free(struct prologues *prologues);
