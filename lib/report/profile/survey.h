/* Inside profile: a quick first reading of a file, for a format that writes each sample as it comes
 * and must know beforehand what only the whole recording tells. Zero is empty. */
#pragma once

#include "base/msg.h"
#include "report/profile/profile.h"

struct survey {
    size_t event_count;
    struct surveyed {
        bool shown; /* when no event is asked for */
        double mean_period;
    } * events;
};

/* Leaves it empty if `path` cannot be read a second time. */
void survey_take(struct survey *survey, const char *path);
void survey_free(struct survey *survey);
