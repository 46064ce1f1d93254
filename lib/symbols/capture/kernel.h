/* The running kernel's symbols and its vdso. */
#pragma once

#include "symbols/elf/elffile.h"
#include "symbols/io/output.h"

/* Its build-id, or where sysfs is hidden a hash of its version. */
struct build_id kernel_running_id(void);
/* Where a symbol near the start of a kallsyms file is; 0 if absent or hidden. Closes `fd`. */
u64 kernel_anchor_address(int fd, const char *anchor);
/* Copies the functions in /proc/kallsyms, and finishes the output. */
int kernel_write_symbols(struct output *out);
/* Our own vdso, which the caller closes; NULL if there is none. */
struct elffile *kernel_open_vdso(void);
