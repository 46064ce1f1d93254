#include "record/trigger/trigger.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "base/units.h"
#include "record/trigger/gauges.h"

#define PAUSE_LEAST_NS (GAUGE_SPAN_NS / 4)
#define REST_PER_WORK 200
#define EXAMPLES "cpu=80, rss=2G, throttled=25 or exit"

struct trigger_kind {
    const char *name;
    enum gauge gauge;
    double (*value)(const struct gauges *gauges);
    bool (*parse)(const char *text, double *line); /* NULL if it takes no value */
    const char *example;
    const char *before, *after; /* the value, in the account of a firing */
    double unit;
};

static bool parse_cores(const char *text, double *line)
{
    return parse_percent(text, line) && *line > 0;
}

static bool parse_share(const char *text, double *line)
{
    return parse_cores(text, line) && *line <= 100;
}

/* A bare "500" is never meant as bytes, and could be meant as anything else. */
static bool parse_memory(const char *text, double *line)
{
    u64 bytes = 0;
    bool parsed = parse_size(text, &bytes);
    *line = (double)bytes;
    return parsed && bytes >= MB;
}

static const struct trigger_kind kinds[] = {
    {"cpu", GAUGE_CPU, gauge_cpu, parse_cores, "a percentage of one core, as in cpu=80",
     "the target used ", "% of a core", 1},
    {"rss", GAUGE_RSS, gauge_rss, parse_memory, "a size of 1M or more, as in rss=2G",
     "the target held ", " MB", MB},
    {"throttled", GAUGE_THROTTLED, gauge_throttled, parse_share,
     "a percentage of the quota's periods, as in throttled=25", "the target was throttled in ",
     "% of its periods", 1},
    {"exit", GAUGE_ENDED, gauge_ended, NULL, "no value", "the target ended", NULL, 1},
};

int triggers_add(struct triggers *triggers, const char *text, struct error *err)
{
    size_t length = strcspn(text, "=>");
    const char *value = text + length + strspn(text + length, "=>");
    if (triggers->count == TRIGGERS_MAX)
        return fail(err, E2BIG, "at most %d triggers are watched", TRIGGERS_MAX);
    for (const struct trigger_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (strlen(kind->name) != length || strncasecmp(kind->name, text, length) != 0)
            continue;
        struct trigger trigger = {text, kind, .line = 1};
        if (kind->parse ? !kind->parse(value, &trigger.line) : text[length])
            return fail(err, EINVAL, "bad trigger '%s': %s takes %s", text, kind->name,
                        kind->example);
        triggers->items[triggers->count++] = trigger;
        return 0;
    }
    return fail(err, EINVAL, "unknown trigger '%s': give one such as " EXAMPLES, text);
}

static unsigned gauges_of(const struct triggers *triggers)
{
    unsigned wanted = 0;
    for (size_t i = 0; i < triggers->count; i++)
        wanted |= triggers->items[i].kind->gauge;
    return wanted;
}

static bool lacks_quota(const struct target *target)
{
    struct gauges gauges = {.members.target = target};
    do
        gauges_read(&gauges, GAUGE_THROTTLED);
    while (!gauges.quota_folder && gauges.next_placed < MIN(gauges.members.pids.count, 64));
    bool lacks = !gauges.quota_folder && gauges.members.pids.count;
    gauges_free(&gauges);
    return lacks;
}

int triggers_check(const struct triggers *triggers, const struct target *target, struct error *err)
{
    unsigned wanted = gauges_of(triggers);
    if (wanted & GAUGE_ENDED && target->kind == TARGET_ALL) {
        fail(err, EINVAL, "the trigger 'exit' needs a target");
        error_fix(err, "add --pid, --process or --container");
        return -EINVAL;
    }
    if (wanted & GAUGE_THROTTLED && lacks_quota(target))
        msg_warn("the target has no CPU quota now, so nothing throttles it");
    return 0;
}

static void print_firing(const struct triggers *triggers, const struct trigger *trigger,
                         double value, u64 now)
{
    const struct trigger_kind *kind = trigger->kind;
    char when[32];
    time_t seconds = time(NULL);
    strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ", gmtime(&seconds));
    printf("fired\t%" PRIu64 "\t%" PRIu64 "\t%s\t%s\t%s", saturating_less(now, triggers->before_ns),
           now, when, trigger->text, kind->before);
    if (kind->after)
        printf("%.0f%s", value / kind->unit, kind->after);
    putchar('\n');
}

/* A value that stays above its line fires once, not at every reading. */
static bool find_crossing(struct triggers *triggers, const struct gauges *gauges, bool may_fire)
{
    bool fired = false;
    for (size_t i = 0; i < triggers->count; i++) {
        struct trigger *trigger = &triggers->items[i];
        double value = trigger->kind->value(gauges);
        bool was_above = trigger->above;
        trigger->above = value >= trigger->line;
        if (trigger->above && !was_above && may_fire && !fired) {
            print_firing(triggers, trigger, value, gauges->readings[0].time);
            fired = true;
        }
    }
    return fired;
}

u64 triggers_watch(struct triggers *triggers, struct endings *endings)
{
    struct gauges gauges = {.members.target = endings->target, .occupied = endings->living};
    u64 fired = 0, due = 0;
    for (bool last = false; !last && fflush(stdout) == 0;) {
        last = endings_check(endings) != ENDING_NONE;
        u64 before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        gauges_read(&gauges, gauges_of(triggers));
        u64 now = gauges.readings[0].time;
        if (find_crossing(triggers, &gauges, !due)) {
            due = now + triggers->after_ns;
            fired++;
        }
        if (due && now >= due && !last) {
            printf("due\t%" PRIu64 "\n", due);
            due = 0;
            last = fired == triggers->repeat;
        }
        u64 rest = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before) * REST_PER_WORK;
        if (!last && fflush(stdout) == 0)
            endings_pause(endings, MIN(MAX(rest, PAUSE_LEAST_NS), GAUGE_SPAN_NS), NULL);
    }
    gauges_free(&gauges);
    return fired;
}
