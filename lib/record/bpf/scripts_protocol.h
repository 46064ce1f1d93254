/* What scripts.c and the BPF side of it, scripts.bpf.h, say to each other. */
#pragma once

#include <linux/types.h>

enum {
    SCRIPT_TABLES_MAX = 128,
    SCRIPT_SOURCES = 2,      /* events with rings of their own */
    SCRIPT_PROBE_WORDS = 64, /* that one run of script_probe looks through */
};

/* The one value of `script_controls`. */
struct script_controls {
    __u32 table_count;
    __u32 generation;     /* changes with every table */
    __u32 pointer_offset; /* of the thread pointer, in the kernel's struct task_struct */
};
