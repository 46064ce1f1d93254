/* The cgroup and container half of target.c; not for other modules. */
#pragma once

#include "target/target.h"

int group_resolve(struct target *target, struct error *err);
bool group_gone(const struct target *target);
