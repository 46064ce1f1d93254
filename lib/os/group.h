/* The cgroup and container side of a target; only target.c needs these. Each takes one link of a
 * list of groups. */
#pragma once

#include "os/target.h"

/* A name that stands for several containers adds a link for each of the others. */
int group_resolve(struct target *target, struct error *err);
bool group_gone(const struct target *target);
