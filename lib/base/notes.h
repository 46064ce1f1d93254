/* What a live stage knows and the stream cannot carry, on its way to the verdict.
 *
 * The driver names a file in $PERFPIPE_NOTES, and stages append tab-separated lines to it:
 *     problem CODE CAUSE FIX
 *     fact KEY VALUE
 * A tool that runs alone prints its problems as warnings instead, and drops its facts. */
#pragma once

#include "base/base.h"

void note_problem(const char *code, const char *cause, const char *fix);
void note_fact(const char *key, const char *format, ...) PRINTF(2, 3);

/* For the one stage that keeps a long recording's notes short. Zero to begin. */
struct notes_sieve {
    u64 seen_size; /* of the file, after the last sifting */
};

/* Once there are many, drops the lines that were there at the last call and are not needed, and
 * repeated problems. A new file takes the old one's place. */
void notes_sift(struct notes_sieve *sieve, bool (*is_needed)(void *context, const char *line),
                void *context);
