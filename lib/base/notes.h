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
