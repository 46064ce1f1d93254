/* Samples of the time that threads spend on a CPU. These take a stop. */
#pragma once

#include "record/ptrace/recording.h"

/* Tries for a sample at the next tick, if one is due. Returns whether it waited for one. */
bool running_sample(struct recording *recording);
/* Samples and releases every thread that has stopped. */
void running_take_stops(struct recording *recording);
/* Waits a little for the stops that were asked for. */
void running_await_stops(struct recording *recording, u64 patience);
