/* The processes whose allocators have probes, as they fork, load libraries and end. */
#pragma once

#include "base/map.h"
#include "record/memory/uprobes.h"
#include "stream/record.h"

/* Zero but for the first two fields. It owns the rest. */
struct probed {
    int program;
    bool as_sets;
    bool is_on;
    struct map processes;  /* by pid */
    struct map allocators; /* by file; NULL for one that has none */
    bool is_stale;
    bool was_attached;
    u64 endings;
    u64 left_out; /* times that there was no room for a process */
    int error;    /* the errno of the last attachment that failed */
};

/* False if it has it already, or cannot take it. */
bool probed_add(struct probed *probed, pid_t pid);
/* Takes a record of a task or a mapping. */
void probed_hear(struct probed *probed, const struct record *record);
/* Attaches what those two have found. */
void probed_update(struct probed *probed);
void probed_drop_ended(struct probed *probed);
/* Removes its probes, if it has any. */
void probed_drop(struct probed *probed, pid_t pid);
void probed_switch(struct probed *probed, bool on);
void probed_free(struct probed *probed);
