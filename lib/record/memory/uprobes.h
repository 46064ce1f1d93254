/* Attaches a BPF program to an allocator, in one process alone. Only descriptors hold the probes,
 * so they go when we do, however we end. */
#pragma once

#include <sys/types.h>

#include "record/memory/allocator.h"

enum {
    ATTACH_UPROBE_MULTI = 48, /* BPF_TRACE_UPROBE_MULTI, of Linux 6.6 */
};

/* Zero is empty. It owns the descriptors. */
struct links {
    int *fds;
    size_t count;
    size_t capacity;
};

/* For a program that was loaded as ATTACH_UPROBE_MULTI: whether one link can hold all of a file's
 * probes. Without that, removing each takes tens of milliseconds. */
bool uprobes_come_in_sets(int program);
/* Appends to `links`. A negative errno, with nothing attached, on failure. */
int uprobes_attach(int program, bool as_set, const struct allocator *allocator, pid_t pid,
                   struct links *links);

/* Each empties the links that it takes. */
void links_move(struct links *to, struct links *from);
void links_close(struct links *links);
/* Returns at once, unless no thread can be had. */
void links_close_later(struct links *links);
