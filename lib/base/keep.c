#include "base/keep.h"

#include <stdlib.h>

#include "base/units.h"

u64 keep_length(void)
{
    const char *text = getenv("PERFPIPE_KEEP");
    u64 keep;
    return text && parse_duration(text, &keep) ? keep : 0;
}

/* One period passes between the spool's copies; the other two are for it to make one, and for a
 * snapshot to be taken. */
u64 keep_horizon(u64 latest)
{
    u64 keep = keep_length();
    return keep ? latest - MIN(latest, keep + 3 * keep_period(keep)) : 0;
}
