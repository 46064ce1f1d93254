/* The mappings of a live process. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

struct proc_mapping {
    u64 start;
    u64 end;
    u64 offset;
    u32 prot; /* PROT_READ, PROT_WRITE and PROT_EXEC */
    bool shared;
    u32 major;
    u32 minor;
    u64 inode;
    const char *path; /* empty for anonymous memory; " (deleted)" stays on */
};

/* Zero is empty. It owns the paths. */
struct proc_maps {
    struct proc_mapping *items; /* by address */
    size_t count;
    size_t capacity;
    struct buf text;
};

/* Replaces the contents of `maps`. Returns 0 or a negative errno, as proc_read does. */
int proc_maps(pid_t pid, struct proc_maps *maps);
/* Fills `items` from `text`, which it changes. */
void proc_maps_parse(struct proc_maps *maps);
const struct proc_mapping *proc_maps_find(const struct proc_maps *maps, u64 address);
void proc_maps_free(struct proc_maps *maps);
