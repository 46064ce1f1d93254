/* The verdict for programs. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "verdict.h"

enum {
    MODULES_LISTED = 100
};

static void add_string(struct buf *out, const char *before, const char *key, const char *value)
{
    buf_printf(out, "%s\"%s\": ", before, key);
    if (value)
        text_json(out, value);
    else
        buf_puts(out, "null");
}

static void add_count(struct buf *out, const char *before, const char *key, u64 value)
{
    buf_printf(out, "%s\"%s\": %" PRIu64, before, key, MIN(value, (u64)INT64_MAX));
}

/* Rounded down, so that 100 means every sample. */
static void add_share(struct buf *out, const char *before, const char *key, double percent)
{
    buf_printf(out, "%s\"%s\": %g", before, key, floor(percent * 100 + 1e-9) / 100);
}

static const char member[] = ",\n  ";

static void begin_list(struct buf *out, const char *key)
{
    buf_printf(out, "%s\"%s\": [", member, key);
}

static const char *item(const struct buf *out)
{
    return out->data[out->size - 1] == '[' ? "\n    {" : "},\n    {";
}

static void end_list(struct buf *out)
{
    buf_puts(out, out->data[out->size - 1] == '[' ? "]" : "}\n  ]");
}

static void add_problems(const struct verdict *verdict, struct buf *out)
{
    begin_list(out, "problems");
    for (size_t i = 0; i < verdict->problem_count; i++) {
        add_string(out, item(out), "code", verdict->problems[i].code);
        add_string(out, ", ", "cause", verdict->problems[i].cause);
        add_string(out, ", ", "fix", verdict->problems[i].fix);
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
        add_string(out, item(out), "module", entry->module);
        add_string(out, ", ", "build_id", entry->id.size ? build_id_hex(&entry->id, hex) : NULL);
        add_count(out, ", ", "samples", entry->samples);
        add_share(out, ", ", "percent", verdict_share(verdict, entry->samples));
        listed++;
    }
    end_list(out);
}

static void add_processes(const struct verdict *verdict, struct buf *out)
{
    begin_list(out, "processes");
    for (size_t i = 0; i < verdict->process_count; i++) {
        const struct process *process = verdict->processes[i].process;
        buf_printf(out, "%s\"pid\": %d", item(out), process->pid);
        add_string(out, ", ", "name", process->comm);
        add_string(out, ", ", "container", map_get(&verdict->containers, (u64)process->pid));
        add_count(out, ", ", "samples", verdict->processes[i].samples);
    }
    end_list(out);
    begin_list(out, "containers");
    MAP_EACH(slot, &verdict->containers)
    {
        add_count(out, item(out), "pid", slot->key);
        add_string(out, ", ", "id", slot->pointer);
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

    add_string(out, member, "recorder", verdict_recorder(verdict));
    add_string(out, member, "event", verdict_event(verdict));
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        add_string(out, member, facts[i], verdict_fact(verdict, facts[i]));
    for (size_t i = 0; i < COUNT_OF(machine); i++) {
        const char *value = header_string(header, machine[i].feature);
        add_string(out, member, machine[i].key,
                   value ? value : verdict_fact(verdict, machine[i].key));
    }
    begin_list(out, "events");
    for (size_t i = 0; i < header->event_count; i++) {
        add_string(out, item(out), "name", header->events[i]->name);
        add_count(out, ", ", "samples", verdict->event_samples[i]);
    }
    end_list(out);
}

void verdict_json(const struct verdict *verdict, struct buf *out)
{
    add_count(out, "{\n  ", "samples", verdict->samples);
    add_count(out, member, "lost", verdict->lost);
    add_count(out, member, "throttled", verdict->throttled);
    add_count(out, member, "stackless_waits", verdict->stackless_waits);
    add_share(out, member, "named_percent", verdict_share(verdict, verdict->named));
    add_share(out, member, "whole_stack_percent", verdict_share(verdict, verdict->whole));
    buf_printf(out, "%s\"seconds\": %.3f", member,
               (double)(verdict->last_time - verdict->first_time) / NS_PER_SECOND);
    add_origin(verdict, out);
    add_problems(verdict, out);
    add_modules(verdict, "unnamed_modules", true, out);
    add_modules(verdict, "broken_stack_modules", false, out);
    add_processes(verdict, out);
    buf_puts(out, "\n}\n");
}
