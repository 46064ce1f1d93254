/* What /proc says about the kernel itself. */
#pragma once

#include "base/buf.h"

enum {
    KERNEL_START_NAME_SIZE = 8
};

/* The number in /proc/sys/kernel/NAME, or `otherwise`. */
long kernel_sysctl(const char *name, long otherwise);
/* Whether its command line holds this text. */
bool kernel_booted_with(const char *text);
/* Appends the text that tells this boot from any other, or nothing if that is hidden. */
void kernel_boot_id(struct buf *out);

/* A descriptor for kernel_newest_pid, which the caller closes; or -1. */
int kernel_open_load(void);
/* The pid that was given out last; 0 in a sandbox that does not say. */
u64 kernel_newest_pid(int load_fd);

enum kernel_addresses {
    KERNEL_ADDRESSES_SHOWN,
    KERNEL_ADDRESSES_HIDDEN,
    KERNEL_ADDRESSES_MISSING, /* there is no list of symbols */
};

enum kernel_addresses kernel_addresses(void);
/* Where its code begins, and the symbol there, which perf relocates by. 0 if that is hidden. */
u64 kernel_start(char name[KERNEL_START_NAME_SIZE]);
/* Leaves out those whose address is hidden. */
void kernel_each_module(void (*visit)(const char *name, u64 start, u64 size, const void *context),
                        const void *context);
