/* Follows the chunks that a JVM's flight recorder writes in its own folder, and later removes.
 * Functions that return int give a negative errno on failure. */
#pragma once

#include "runtime/jvm/flight/chunk.h"

/* It owns its descriptors. */
struct repository {
    struct gate *gate;
    const struct allocation_sink *sink;
    int folder;
    int file;   /* of `chunk` */
    u64 offset; /* up to which that has been read */
    struct chunk chunk;
};

/* Begins with the newest chunk. Close it whether this fails or not. `gate` and `sink` are borrowed.
 */
int repository_open(struct repository *repository, struct gate *gate, const char *path,
                    const struct allocation_sink *sink, struct error *err);
/* Passes on what has been added. A chunk that is open can be read after the JVM has removed it. */
int repository_read(struct repository *repository, struct error *err);
void repository_close(struct repository *repository);
