/* What a stream cannot say, and /proc can while the recording runs: which threads were blocked
 * before it began, how long woken threads waited for a CPU, and where threads wait when the kernel
 * gives no stacks for switches. */
#pragma once

#include "os/target.h"
#include "record/builtin/peek.h"
#include "record/waits/ledger.h"

enum {
    LIVE_LOOK_MS = 11, /* not in step with any usual timer */
};

/* Zero until live_begin. */
struct live {
    struct peeker *peeker;
    size_t place; /* among the ledger's accounts */
    u64 next_look;
    u64 next_reading;
    int refusal; /* the errno with which a stack was last denied */
};

/* Call it once the recorder runs. */
void live_begin(struct live *live, struct ledger *ledger, const struct target *target);
/* Looks at a few threads, if it is time to. */
void live_look(struct live *live, struct ledger *ledger);
/* Reads the counts that delays.h needs, if it is time to or this is the last chance. */
void live_read_delays(struct live *live, struct ledger *ledger, bool last);
void live_free(struct live *live);
