#include <stdio.h>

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

static void add_member(struct buf *out, const char *key, const char *value)
{
    buf_printf(out, "\"%s\": ", key);
    if (value && *value)
        text_json(out, value);
    else
        buf_puts(out, "null");
    buf_puts(out, ", ");
}

static void add_json_part(struct buf *out, const struct pmu_part *part)
{
    buf_puts(out, "{");
    add_member(out, "pmu", part->pmu);
    buf_printf(out, "\"type\": %u, \"config\": \"0x%llx\", \"config1\": \"0x%llx\", \"cpus\": %s",
               part->attr.type, part->attr.config, part->attr.config1,
               part->some_cpus ? "[" : "null");
    const char *comma = "";
    for (int cpu = 0; part->some_cpus && cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &part->cpus)) {
            buf_printf(out, "%s%d", comma, cpu);
            comma = ", ";
        }
    }
    buf_puts(out, part->some_cpus ? "]}" : "}");
}

static void add_json(struct buf *out, const struct pmu_probe *probe)
{
    const struct pmu_event *event = &probe->event;
    add_member(out, "encoding", event->encoding);
    add_member(out, "cause", probe->why.text);
    add_member(out, "fix", probe->why.fix);
    add_member(out, "unit", event->unit);
    buf_printf(out,
               "\"scale\": %.17g, \"count_only\": %s, \"per_package\": %s, \"user_only\": %s, ",
               event->encoding ? event->scale : 1, event->count_only ? "true" : "false",
               event->per_package ? "true" : "false", probe->user_only ? "true" : "false");
    buf_puts(out, "\"parts\": [");
    for (size_t i = 0; i < event->part_count; i++) {
        buf_puts(out, i ? ", " : "");
        add_json_part(out, &event->parts[i]);
    }
    buf_puts(out, "]}");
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
    struct buf detail = {0}, out = {0};
    describe(&detail, probe, description);
    if (table->json) {
        buf_puts(&out, table->rows ? ",\n  {" : "[\n  {");
        add_member(&out, "name", name);
        add_member(&out, "status", status);
        add_member(&out, "detail", buf_cstr(&detail));
        add_json(&out, probe);
        fputs(buf_cstr(&out), stdout);
    } else {
        const char *encoding = probe->event.encoding;
        const char *cells[] = {name, status, encoding ? encoding : "-",
                               detail.size ? buf_cstr(&detail) : "-"};
        pmuprobe_print_cells(cells, COUNT_OF(cells));
    }
    table->rows++;
    buf_free(&out);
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
