/* Inside profile: the functions of scripts, and the frames of the interpreters that run them. */
#pragma once

#include "report/profile/profile.h"

/* As profile_function, for one in the file at `path`. A script's has its source file as its module,
 * and so is one function in all processes; with `line`, that is shown too. */
u32 scripts_function(struct profile *profile, struct profile_function function, const char *path,
                     u32 line);

/* The sample without its interpreter's frames, if it has a script's. Those left are in `room`. */
struct profile_sample scripts_hide_interpreter(const struct profile *profile,
                                               struct profile_sample sample, struct buf *room);
