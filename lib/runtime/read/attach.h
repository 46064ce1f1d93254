/* Opens a live process's memory, finds the runtime in it by what its binaries export, and attaches
 * that runtime's reader. */
#pragma once

#include "os/maps.h"
#include "runtime/read/reader.h"

/* What is known of a binary, for all processes that run it. Zero is nothing; free `layout`. */
struct known_binary {
    bool examined;
    const struct runtime *runtime; /* NULL unless one with a reader is in it */
    void *layout;
};

/* NULL, with errno set, if the memory cannot be opened. */
struct reading *reading_open(pid_t pid);
void reading_close(struct reading *reading);

/* Fills in `binary`, which `mapping` is a part of. -EAGAIN if it is not all loaded yet. */
int reading_examine(struct reading *reading, const struct proc_maps *maps,
                    const struct proc_mapping *mapping, struct known_binary *binary);
/* For a binary with a runtime. Returns what its reader's `learn` and `attach` do. */
int reading_attach(struct reading *reading, const struct proc_maps *maps,
                   const struct proc_mapping *mapping, struct known_binary *binary,
                   struct error *err);

/* Whether stackwalk could read this process's frames from samples with stack snapshots: 0, -ENOENT
 * if no reader knows it, -EAGAIN while it is starting, or another negative errno. */
int reading_probe(pid_t pid, struct error *err);
