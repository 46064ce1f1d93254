/* Where in the store the logs of names/log.h lie, for their writer and for jitmapmerge.
 *
 *     names/frames-XXXXXX     made-up addresses, one file for each writer
 *     names/code-PID-MARK     the code of one process
 *
 * Each is a journal. The caller frees returned paths. */
#pragma once

#include "os/procfs.h"
#include "runtime/names/address.h"

#define NAMES_OF_FRAMES "frames-"

/* Where the range of a function with that name begins. */
u64 names_made_up_start(const char *name, size_t size, bool with_lines);

NEVER_NULL char *names_folder(const char *store);
/* Tells a process from the others that had its pid, in this boot or another. Never 0. */
u32 names_process_mark(const struct proc_stat *stat);
NEVER_NULL char *names_code_path(const char *store, pid_t pid, u32 mark);
