#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "pmuprobe.h"

static void add_remark(struct buf *detail, const char *label, const char *text)
{
    if (*text)
        buf_printf(detail, "%s%s%s", detail->size ? "; " : "", label, text);
}

static void describe(struct buf *detail, const struct pmu_probe *probe, const char *description)
{
    const struct pmu_event *event = &probe->event;
    if (probe->status != PMU_OK)
        add_remark(detail, "", probe->why.text);
    add_remark(detail, "", event->count_only ? "count-only" : "");
    add_remark(detail, "", event->per_package ? "per-package" : "");
    add_remark(detail, "in ", event->unit);
    for (size_t i = 0; event->part_count > 1 && i < event->part_count; i++) {
        if (i == 0)
            add_remark(detail, "on ", event->parts[i].pmu);
        else
            buf_printf(detail, ", %s", event->parts[i].pmu);
    }
    add_remark(detail, "", description);
    add_remark(detail, "user space only: ", probe->user_only ? probe->why.text : "");
    add_remark(detail, "fix: ", probe->why.fix);
}

static json_t *text_or_null(const char *text)
{
    return json_text(text && *text ? text : NULL);
}

static json_t *json_of_part(const struct pmu_part *part)
{
    json_t *cpus = part->some_cpus ? json_array() : json_null();
    for (int cpu = 0; part->some_cpus && cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &part->cpus))
            json_array_append_new(cpus, json_integer(cpu));
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "pmu", text_or_null(part->pmu), "type",
                     json_count(part->attr.type), "config",
                     json_sprintf("0x%llx", part->attr.config), "config1",
                     json_sprintf("0x%llx", part->attr.config1), "cpus", cpus);
}

static void print_json(const char *name, const char *status, const char *detail,
                       const struct pmu_probe *probe)
{
    const struct pmu_event *event = &probe->event;
    const char *const texts[][2] = {{"name", name},
                                    {"status", status},
                                    {"detail", detail},
                                    {"encoding", event->encoding},
                                    {"cause", probe->why.text},
                                    {"fix", probe->why.fix},
                                    {"unit", event->unit}};
    json_t *row = json_object(), *parts = json_array();
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_object_set_new(row, texts[i][0], text_or_null(texts[i][1]));
    bool scaled = event->encoding && event->scale != 1;
    json_object_set_new(row, "scale", scaled ? json_real(event->scale) : json_integer(1));
    json_object_set_new(row, "count_only", json_boolean(event->count_only));
    json_object_set_new(row, "per_package", json_boolean(event->per_package));
    json_object_set_new(row, "user_only", json_boolean(probe->user_only));
    for (size_t i = 0; i < event->part_count; i++)
        json_array_append_new(parts, json_of_part(&event->parts[i]));
    json_object_set_new(row, "parts", parts);
    /* With all 17 digits: a scale is exact. */
    json_dumpf(row, stdout, 0);
    json_decref(row);
}

void pmuprobe_print_cells(const char *const *cells, size_t count)
{
    struct buf line = {0};
    for (size_t i = 0; i < count; i++) {
        buf_puts(&line, i ? "\t" : "");
        text_clean(&line, cells[i]);
    }
    puts(buf_cstr(&line));
    buf_free(&line);
}

void pmuprobe_row(struct pmuprobe_table *table, const char *name, const char *status,
                  const struct pmu_probe *probe, const char *description)
{
    struct buf detail = {0};
    describe(&detail, probe, description);
    if (table->json) {
        fputs(table->rows ? ",\n  " : "[\n  ", stdout);
        print_json(name, status, buf_cstr(&detail), probe);
    } else {
        const char *encoding = probe->event.encoding;
        const char *cells[] = {name, status, encoding ? encoding : "-",
                               detail.size ? buf_cstr(&detail) : "-"};
        pmuprobe_print_cells(cells, COUNT_OF(cells));
    }
    table->rows++;
    buf_free(&detail);
}

void pmuprobe_end_table(const struct pmuprobe_table *table)
{
    if (table->json)
        puts(table->rows ? "\n]" : "[]");
}

void pmuprobe_complain(const char *name, const struct pmu_probe *probe)
{
    msg_error("cannot use '%s': %s: %s", name, pmu_status_name(probe->status), probe->why.text);
    if (probe->why.fix[0])
        msg_fix("%s", probe->why.fix);
}
