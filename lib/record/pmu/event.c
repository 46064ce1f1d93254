/* An event's life apart from the lookup of its name: modifiers, lists and freeing. */
#include "record/pmu/event.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void pmu_event_free(struct pmu_event *event)
{
    free(event->encoding);
    free(event->parts);
    *event = (struct pmu_event){0};
}

static void set_modifier_bits(struct perf_event_attr *attr, const char *letters)
{
    if (strpbrk(letters, "ukh")) {
        attr->exclude_user = !strchr(letters, 'u');
        attr->exclude_kernel = !strchr(letters, 'k');
        attr->exclude_hv = !strchr(letters, 'h');
    }
    if (strpbrk(letters, "GH")) {
        attr->exclude_guest = !strchr(letters, 'G');
        attr->exclude_host = !strchr(letters, 'H');
    }
    attr->exclude_idle = strchr(letters, 'I') != NULL;
    attr->pinned = strchr(letters, 'D') != NULL;
    attr->exclusive = strchr(letters, 'e') != NULL;
    unsigned precise = 0;
    for (const char *at = letters; *at; at++)
        precise += *at == 'p';
    attr->precise_ip = MIN(precise, 3);
}

static bool has_terms(const char *encoding)
{
    return strchr(encoding, '/') && !starts_with(encoding, "mem:");
}

void pmu_event_modify(struct pmu_event *event, const char *letters)
{
    size_t used = strlen(event->modifiers), more = strlen(letters);
    if (!more || used + more >= sizeof event->modifiers)
        return;
    char *old = event->encoding;
    event->encoding = xformat("%s%s%s", old, used || has_terms(old) ? "" : ":", letters);
    free(old);
    memcpy(event->modifiers + used, letters, more + 1);
    for (size_t i = 0; i < event->part_count; i++)
        set_modifier_bits(&event->parts[i].attr, event->modifiers);
}

bool pmu_event_allows_user_only(const struct pmu_event *event)
{
    const struct perf_event_attr *attr = &event->parts[0].attr;
    if (event->count_only || strpbrk(event->modifiers, "ukh") || attr->type == PERF_TYPE_TRACEPOINT)
        return false;
    return attr->type != PERF_TYPE_SOFTWARE || (attr->config != PERF_COUNT_SW_CONTEXT_SWITCHES &&
                                                attr->config != PERF_COUNT_SW_CPU_MIGRATIONS &&
                                                attr->config != PERF_COUNT_SW_CGROUP_SWITCHES);
}

size_t pmu_name_length(const char *list)
{
    bool inside = false, breakpoint = starts_with(list, "mem:");
    size_t length = 0;
    for (; list[length] && (inside || list[length] != ','); length++)
        inside ^= list[length] == '/' && !breakpoint;
    return length;
}
