/* Inside profile: turns a sample's addresses into the profile's locations. */
#pragma once

#include "report/profile/load.h"
#include "stream/sample.h"
#include "symbols/naming/symbolize.h"

struct locator;

/* Borrows its arguments. */
struct locator *locator_new(struct profile *profile, struct tasks *tasks,
                            const struct load_options *options);
void locator_free(struct locator *locator);

/* Takes every record that is not a sample, after the tasks have. */
void locator_apply(struct locator *locator, const struct record *record);
/* The sample's locations, leaf first, valid until the next call. */
const u32 *locator_frames(struct locator *locator, const struct process *process,
                          const struct sample *sample, size_t *depth);
