#include "report/profile/survey.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "report/profile/events.h"
#include "stream/reader.h"
#include "stream/sample.h"

struct sums {
    u64 *counts; /* by event; so is the other */
    double *periods;
    size_t count_capacity;
    size_t period_capacity;
};

static void make_room(struct sums *sums, size_t events)
{
    GROW(sums->counts, sums->count_capacity, events);
    GROW(sums->periods, sums->period_capacity, events);
}

static double mean_by_name(const struct stream_header *header, const struct sums *sums,
                           size_t index)
{
    double count = 0, periods = 0;
    for (size_t i = 0; i < header->event_count; i++) {
        if (strcmp(header->events[i]->name, header->events[index]->name) == 0) {
            count += (double)sums->counts[i];
            periods += sums->periods[i];
        }
    }
    return count > 0 ? periods / count : 0;
}

static void conclude(struct survey *survey, const struct stream_header *header, struct sums *sums)
{
    size_t count = header->event_count;
    bool *shown = xcalloc(count + 1, sizeof *shown);
    make_room(sums, count + 1);
    events_select(header, sums->counts, NULL, shown);
    survey->event_count = count;
    survey->events = xcalloc(count + 1, sizeof *survey->events);
    for (size_t i = 0; i < count; i++)
        survey->events[i] = (struct surveyed){shown[i], mean_by_name(header, sums, i)};
    free(shown);
}

void survey_take(struct survey *survey, const char *path)
{
    struct stat file;
    struct reader *reader =
        path && stat(path, &file) == 0 && S_ISREG(file.st_mode) ? reader_open(path, NULL) : NULL;
    if (!reader)
        return;
    reader_set_quiet(reader);
    struct sums sums = {0};
    struct record record;
    struct sample sample;
    int status;
    while ((status = reader_next(reader, &record, NULL)) > 0) {
        if (!sample_parse(&record, &sample))
            continue;
        make_room(&sums, record.event->index + 1);
        sums.counts[record.event->index]++;
        sums.periods[record.event->index] += (double)MAX(sample.period, 1);
    }
    if (status == READ_END)
        conclude(survey, reader_header(reader), &sums);
    free(sums.counts);
    free(sums.periods);
    reader_close(reader);
}

void survey_free(struct survey *survey)
{
    free(survey->events);
    *survey = (struct survey){0};
}
