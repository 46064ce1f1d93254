/* The verdict for programs. */
#include "base/json.h"

#include <math.h>
#include <time.h>

#include "report/verdict/firing.h"
#include "report/verdict/memory.h"
#include "report/verdict/verdict.h"

enum {
    MODULES_LISTED = 100
};

/* A member a line, and an element of a list a line. Lists are written as they are made, since one
 * may hold every process of a long build. */
static void add_member(struct buf *out, const char *key, json_t *value)
{
    buf_puts(out, out->size ? ",\n  " : "{\n  ");
    json_write(out, json_string(key), 0);
    buf_puts(out, ": ");
    if (value)
        json_write(out, value, 0);
    else
        buf_u8(out, '[');
}

static void begin_list(struct buf *out, const char *key)
{
    add_member(out, key, NULL);
}

static void add_element(struct buf *out, json_t *value)
{
    buf_puts(out, out->data[out->size - 1] == '[' ? "\n    " : ",\n    ");
    json_write(out, value, 0);
}

static void end_list(struct buf *out)
{
    buf_puts(out, out->data[out->size - 1] == '[' ? "]" : "\n  ]");
}

/* Rounded down, so that 100 means every sample. */
static json_t *share(double percent)
{
    return json_decimal(floor(percent * 100 + 1e-9) / 100, 2);
}

static json_t *seconds(double ns)
{
    return json_decimal(ns / NS_PER_SECOND, 3);
}

static json_t *utc_time(s64 wall_time)
{
    char text[32];
    struct tm date;
    if (!wall_time || !gmtime_r(&(time_t){wall_time / (s64)NS_PER_SECOND}, &date))
        return json_null();
    strftime(text, sizeof text, "%FT%T", &date);
    return json_sprintf("%s.%03dZ", text, (int)((u64)wall_time % NS_PER_SECOND / NS_PER_MS));
}

static void add_problems(const struct verdict *verdict, struct buf *out)
{
    begin_list(out, "problems");
    for (size_t i = 0; i < verdict->problem_count; i++) {
        const struct problem *problem = &verdict->problems[i];
        add_element(out, json_pack("{s:o, s:o, s:o}", "code", json_text(problem->code), "cause",
                                   json_text(problem->cause), "fix", json_text(problem->fix)));
    }
    end_list(out);
}

static void add_modules(const struct verdict *verdict, const char *key, bool of_names,
                        struct buf *out)
{
    char hex[BUILD_ID_HEX_SIZE];
    begin_list(out, key);
    for (size_t i = 0, listed = 0; i < verdict->shortfall_count && listed < MODULES_LISTED; i++) {
        const struct shortfall *entry = &verdict->shortfalls[i];
        if (flaw_is_of_names(entry->flaw) != of_names)
            continue;
        add_element(out, json_pack("{s:o, s:o, s:o, s:o}", "module", json_text(entry->module),
                                   "build_id",
                                   json_text(entry->id.size ? build_id_hex(&entry->id, hex) : NULL),
                                   "samples", json_count(entry->samples), "percent",
                                   share(verdict_share(verdict, entry->weight))));
        listed++;
    }
    end_list(out);
}

static void add_processes(const struct verdict *verdict, struct buf *out)
{
    begin_list(out, "processes");
    for (size_t i = 0; i < verdict->process_count; i++) {
        const struct process *process = verdict->processes[i].process;
        add_element(out, json_pack("{s:i, s:o, s:o, s:o}", "pid", process->pid, "name",
                                   json_text(process->comm), "container",
                                   json_text(map_get(&verdict->containers, (u64)process->pid)),
                                   "samples", json_count(verdict->processes[i].samples)));
    }
    end_list(out);
    begin_list(out, "containers");
    MAP_EACH(slot, &verdict->containers)
    {
        add_element(out, json_pack("{s:o, s:o, s:o}", "pid", json_count(slot->key), "id",
                                   json_text(slot->pointer), "name",
                                   json_text(verdict_container_name(verdict, slot->pointer))));
    }
    end_list(out);
}

static void add_origin(const struct verdict *verdict, struct buf *out)
{
    static const struct stream_header none;
    static const char *const facts[] = {"rate", "stacks", "target"};
    static const struct {
        const char *key;
        unsigned feature;
    } machine[] = {
        {"host", FEATURE_HOSTNAME}, {"kernel", FEATURE_OSRELEASE}, {"arch", FEATURE_ARCH}};
    const struct stream_header *header = verdict->reader ? reader_header(verdict->reader) : &none;

    add_member(out, "started", utc_time(header_wall_time(header, verdict->first_time)));
    add_member(out, "recorder", json_text(verdict_recorder(verdict)));
    add_member(out, "event", json_text(verdict_event(verdict)));
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        add_member(out, facts[i], json_text(verdict_fact(verdict, facts[i])));
    for (size_t i = 0; i < COUNT_OF(machine); i++) {
        const char *value = header_string(header, machine[i].feature);
        add_member(out, machine[i].key,
                   json_text(value ? value : verdict_fact(verdict, machine[i].key)));
    }
    begin_list(out, "events");
    for (size_t i = 0; i < header->event_count; i++)
        add_element(out, json_pack("{s:o, s:o}", "name", json_text(header->events[i]->name),
                                   "samples", json_count(verdict->event_samples[i])));
    end_list(out);
}

static json_t *quota_of(const struct verdict *verdict)
{
    const struct noted_quota *quota = &verdict->accounts.quota;
    if (!quota->cgroup)
        return json_null();
    double start =
        (double)(verdict->samples ? verdict->first_time : verdict->accounts.window.begin);
    json_t *stretches = json_array();
    for (size_t i = 0; i < quota->stretch_count; i++)
        json_array_append_new(stretches,
                              json_pack("[o, o]",
                                        seconds(fmax((double)quota->stretches[i].begin - start, 0)),
                                        seconds(fmax((double)quota->stretches[i].end - start, 0))));
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "cgroup", json_text(quota->cgroup), "cores",
                     json_decimal((double)quota->millicores / 1000, 3), "periods",
                     json_count(quota->periods), "throttled_periods",
                     json_count(quota->throttled_periods), "throttled_seconds",
                     seconds((double)quota->throttled_ns), "throttled_during", stretches);
}

static json_t *trigger_of(const struct verdict *verdict)
{
    struct firing firing;
    if (!firing_parse(verdict_fact(verdict, "trigger"), &firing))
        return json_null();
    double after = verdict->samples ? (double)firing.time - (double)verdict->first_time : NAN;
    return json_pack("{s:o, s:o, s:o, s:o}", "condition", json_text(firing.condition), "time",
                     json_text(firing.utc), "seconds", seconds(after), "cause",
                     json_text(firing.cause));
}

void verdict_json(const struct verdict *verdict, struct buf *out)
{
    const struct noted_accounts *accounts = &verdict->accounts;
    add_member(out, "samples", json_count(verdict->samples));
    add_member(out, "lost", json_count(verdict->lost));
    add_member(out, "throttled", json_count(verdict->throttled));
    add_member(out, "stackless_waits", json_count(verdict->stackless_waits));
    add_member(out, "named_percent", share(verdict_share(verdict, verdict->named)));
    add_member(out, "whole_stack_percent", share(verdict_share(verdict, verdict->whole)));
    add_member(out, "seconds", seconds((double)(verdict->last_time - verdict->first_time)));
    add_member(out, "cpu_seconds", seconds(accounts->known ? (double)accounts->cpu_ns : NAN));
    add_member(out, "covered_percent", share(noted_covered_percent(accounts)));
    add_member(out, "cpu_quota", quota_of(verdict));
    add_member(out, "memory", verdict_memory_json(verdict));
    add_member(out, "trigger", trigger_of(verdict));
    add_origin(verdict, out);
    add_problems(verdict, out);
    add_modules(verdict, "unnamed_modules", true, out);
    add_modules(verdict, "broken_stack_modules", false, out);
    add_processes(verdict, out);
    buf_puts(out, "\n}\n");
}
