/* Keeps more descriptors open than one process may. An event lives while anybody has it open, so
 * each time our table fills, a child that does nothing takes them over. */
#pragma once

#include "os/procfs.h"

/* It owns the descriptors and the children. */
struct holders {
    int *fds; /* those that we still have ourselves */
    size_t count;
    size_t capacity;
    int ceiling;
    int lifeline[2]; /* the children leave when this pipe closes, also if we are killed */
    struct pids children;
};

/* How many descriptors one process may fill. It raises the soft limit to the hard one. */
int holders_ceiling(void);
void holders_init(struct holders *holders);
void holders_keep(struct holders *holders, int fd);
/* Leaves it empty, and ready for more. */
void holders_release(struct holders *holders);
