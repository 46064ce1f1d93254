/* A line is the numbers of a reading, or the folder of the cgroup that has the quota. */
#include "record/audit/readings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/notes.h"
#include "base/text.h"
#include "base/units.h"
#include "record/audit/quota.h"

enum {
    READINGS_MAX = 2048,
    FILE_LIMIT = 4 << 20,
};

/* A window is cut some time after its end. */
#define KEPT_BEYOND_NS (60 * NS_PER_SECOND)

struct series {
    struct reading *items;
    size_t count;
    size_t capacity;
    const char *quota_folder; /* in `text` */
    struct buf text;
};

static char *file_path(void)
{
    const char *notes = getenv("PERFPIPE_NOTES");
    return notes && *notes && !starts_with(notes, "/dev/") ? xformat("%s.readings", notes) : NULL;
}

static bool parse_reading(char *line, struct reading *reading)
{
    u64 *const fields[] = {&reading->time,      &reading->cpu_all,     &reading->cpu_system,
                           &reading->threads,   &reading->millicores,  &reading->periods,
                           &reading->throttled, &reading->throttled_ns};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!line || !parse_u64(strsep(&line, " "), fields[i]))
            return false;
    return true;
}

static void put_reading(struct buf *out, const struct reading *r)
{
    buf_printf(out,
               "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64
               " %" PRIu64 "\n",
               r->time, r->cpu_all, r->cpu_system, r->threads, r->millicores, r->periods,
               r->throttled, r->throttled_ns);
}

/* A last line with no end is still being written. */
static struct series load(const char *path, u64 from, u64 until)
{
    struct series series = {0};
    struct reading reading;
    read_file(path, FILE_LIMIT, &series.text);
    for (char *rest = buf_cstr(&series.text), *line; (line = strsep(&rest, "\n")) && rest;) {
        if (*line == '/') {
            series.quota_folder = line;
        } else if (parse_reading(line, &reading) && reading.time >= from && reading.time <= until) {
            GROW(series.items, series.capacity, series.count + 1);
            series.items[series.count++] = reading;
        }
    }
    return series;
}

static void series_free(struct series *series)
{
    free(series->items);
    buf_free(&series->text);
}

/* Returns how many are left. */
static size_t thin(const char *path, u64 now)
{
    const char *keep = getenv("PERFPIPE_KEEP");
    u64 keep_ns, from = 0;
    if (keep && parse_duration(keep, &keep_ns))
        from = saturating_less(saturating_less(now, keep_ns), KEPT_BEYOND_NS);
    struct series series = load(path, from, now);
    struct buf out = {0};
    struct atomic_file file;
    size_t kept = 0;
    if (series.quota_folder)
        buf_printf(&out, "%s\n", series.quota_folder);
    u64 spacing = series.count ? (now - series.items[0].time) / (READINGS_MAX / 2) : 0, next = 0;
    for (const struct reading *reading = series.items; reading < series.items + series.count;
         reading++) {
        if (reading->time < next)
            continue;
        put_reading(&out, reading);
        next = reading->time + spacing;
        kept++;
    }
    if (atomic_open(&file, path, 0600, NULL) == 0) {
        if (write_all(file.fd, out.data, out.size) == 0)
            atomic_commit(&file, NULL);
        else
            atomic_abandon(&file);
    }
    buf_free(&out);
    series_free(&series);
    return kept;
}

void readings_add(struct readings *readings, const struct reading *reading,
                  const char *quota_folder)
{
    char *path = file_path();
    struct buf line = {0};
    if (!path)
        return;
    if (readings->count >= READINGS_MAX)
        readings->count = thin(path, reading->time);
    if (quota_folder &&
        (!readings->quota_folder || strcmp(readings->quota_folder, quota_folder) != 0)) {
        free(readings->quota_folder);
        readings->quota_folder = xstrdup(quota_folder);
        buf_printf(&line, "%s\n", quota_folder);
    }
    put_reading(&line, reading);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0) {
        write_all(fd, line.data, line.size);
        close(fd);
    }
    readings->count++;
    buf_free(&line);
    free(path);
}

void readings_free(struct readings *readings)
{
    free(readings->quota_folder);
}

static void note_quota(const struct series *series)
{
    const struct reading *first = series->items, *last = first + series->count - 1;
    struct throttled_spans spans = {0};
    if (!last->millicores || !series->quota_folder)
        return;
    for (const struct reading *reading = first + 1; reading <= last; reading++)
        if (reading->throttled > reading[-1].throttled)
            throttled_spans_add(&spans, reading[-1].time, reading->time);
    struct throttling during = {saturating_less(last->periods, first->periods),
                                saturating_less(last->throttled, first->throttled),
                                saturating_less(last->throttled_ns, first->throttled_ns)};
    throttling_note(last->millicores, during, &spans, series->quota_folder);
}

void readings_note_window(u64 from, u64 until)
{
    char *path = file_path();
    struct series series = path ? load(path, from, until) : (struct series){0};
    if (series.count > 1) {
        const struct reading *first = series.items, *last = first + series.count - 1;
        note_fact("cpu-time", "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64,
                  first->time, last->time, saturating_less(last->cpu_all, first->cpu_all),
                  saturating_less(last->cpu_system, first->cpu_system), last->threads);
        note_quota(&series);
    }
    series_free(&series);
    free(path);
}

double readings_cores(u64 from, u64 until)
{
    char *path = file_path();
    struct series series = path ? load(path, from, until) : (struct series){0};
    double cores = NAN;
    if (series.count &&
        series.items[series.count - 1].time - series.items[0].time >= NS_PER_SECOND / 2) {
        const struct reading *first = series.items, *last = first + series.count - 1;
        cores = (double)saturating_less(last->cpu_all, first->cpu_all) /
                (double)MAX(last->time - first->time, 1);
    }
    series_free(&series);
    free(path);
    return cores;
}
