/* Names that our own programs learn while recording. They are kept in the store, not in the
 * target's folders, and jitmapmerge uses them beside the target's own logs. A log is good up to
 * wherever it was cut. One thread uses a log at a time.
 *
 * A failure to write is noted as a problem, once, and costs only names. */
#pragma once

#include "os/procfs.h"
#include "runtime/names/address.h"
#include "runtime/runtime.h"

struct name_log;

/* For frames that have no machine address of their own, in any number of processes. The file is
 * made with the first name. `store` is copied. */
NEVER_NULL struct name_log *name_log_for_frames(const char *store);
/* The made-up address of a function, to put in a call chain as a leaf or as a caller. It follows
 * from the name alone and lies outside every mapping, so it holds in any process at any time. The
 * name is in the store when this returns. */
u64 name_log_make_up(struct name_log *log, const struct runtime *runtime, const char *name);
/* The same, for made_up_at_line. */
u64 name_log_make_up_lines(struct name_log *log, const struct runtime *runtime, const char *name);

/* For the code of one live process, at its real addresses. */
NEVER_NULL struct name_log *name_log_for_code(const char *store, const struct runtime *runtime,
                                              pid_t pid, const struct proc_stat *stat);
/* From `time` on, which is CLOCK_MONOTONIC, the range holds that function, or none for NULL. Code
 * that was there earlier may be listed with the time of the listing. */
void name_log_add(struct name_log *log, u64 time, u64 start, u64 size, const char *name);
/* For code that may be freed. It names nothing past the time up to which the log is complete. */
void name_log_add_transient(struct name_log *log, u64 time, u64 start, u64 size, const char *name);
/* Writes what was added, and says that no code is missing up to `complete_until`. */
void name_log_flush(struct name_log *log, u64 complete_until);

void name_log_close(struct name_log *log);
