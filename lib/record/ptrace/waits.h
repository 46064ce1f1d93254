/* Samples of the time that threads spend blocked or runnable. No thread is stopped for these. */
#pragma once

#include "record/ptrace/recording.h"

/* Call after each table_account. `unseen` is the time since the one before. */
void waits_look(struct recording *recording, struct watched_thread *thread, u64 unseen);
/* Writes the part of its wait that is known so far. */
void waits_flush(struct recording *recording, struct watched_thread *thread);
/* The same, for a thread that has left its wait, or is about to be forgotten. */
void waits_end(struct recording *recording, struct watched_thread *thread);
/* Writes the time that it has been queued for a CPU, as spent at `shot`. */
void waits_write_runnable(struct recording *recording, struct watched_thread *thread,
                          const struct shot *shot);
