/* Inside profile: the name of the container, process or thread that a source's stacks begin with.
 */
#pragma once

#include "report/profile/profile.h"

/* A function, by the profile's grouping. With `by_name` it holds no id. */
u32 group_label(struct profile *profile, const struct profile_source *source, bool by_name);
