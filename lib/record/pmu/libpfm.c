#include "record/pmu/libpfm.h"

#include <errno.h>
#include <perfmon/pfmlib_perf_event.h>
#include <stdlib.h>
#include <string.h>

static bool started(void)
{
    static int state;
    if (!state)
        state = pfm_initialize() == PFM_SUCCESS ? 1 : -1;
    return state > 0;
}

int pmu_libpfm_encode(const char *name, struct perf_event_attr *attr, struct error *err)
{
    pfm_perf_encode_arg_t request = {.attr = attr, .size = sizeof request};
    memset(attr, 0, sizeof *attr);
    int result = started() ? pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
                                                       PFM_OS_PERF_EVENT_EXT, &request)
                           : PFM_ERR_NOTFOUND;
    if (result == PFM_SUCCESS)
        return 0;
    if (result == PFM_ERR_NOTFOUND)
        return fail(err, ENOENT, "no event has this name");
    return fail(err, EINVAL, "%s", pfm_strerror(result));
}

static bool is_first_word(const char *word, const char *text)
{
    size_t length = strcspn(text, ":.=");
    return strncasecmp(word, text, length) == 0 && !word[length];
}

static bool has_attribute(const pfm_event_info_t *event, const char *text)
{
    for (int i = 0; i < event->nattrs; i++) {
        pfm_event_attr_info_t attribute = {.size = sizeof attribute};
        if (pfm_get_event_attr_info(event->idx, i, PFM_OS_NONE, &attribute) == PFM_SUCCESS &&
            is_first_word(attribute.name, text))
            return true;
    }
    return false;
}

/* Compares the event and its first unit mask: libpfm4 encodes only for the PMUs that it sees. */
static bool has_event(const pfm_pmu_info_t *pmu, const char *name)
{
    const char *mask = strpbrk(name, ":.");
    for (int index = pmu->first_event; index != -1; index = pfm_get_event_next(index)) {
        pfm_event_info_t event = {.size = sizeof event};
        if (pfm_get_event_info(index, PFM_OS_NONE, &event) == PFM_SUCCESS &&
            is_first_word(event.name, name))
            return !mask || has_attribute(&event, mask + 1);
    }
    return false;
}

const char *pmu_libpfm_other_processor(const char *name)
{
    const char *colons = strstr(name, "::"), *event = colons ? colons + 2 : name;
    size_t prefix = colons ? colons - name : 0;
    for (int id = PFM_PMU_MAX - 1; started() && id >= 0; id--) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || pmu.is_present)
            continue;
        bool meant = colons ? strncasecmp(pmu.name, name, prefix) == 0 && !pmu.name[prefix]
                            : pmu.type == PFM_PMU_TYPE_CORE;
        if (meant && has_event(&pmu, event))
            return pmu.desc;
    }
    return NULL;
}

bool pmu_libpfm_sees_intel(void)
{
    return started() && pfm_find_event("UNHALTED_CORE_CYCLES") >= 0;
}

/* Visits NAME:MASK for each unit mask, or NAME alone if it has none. */
static void each_of_event(int index, const char *pmu, const char *prefix, pmu_visitor *visit,
                          void *context)
{
    pfm_event_info_t event = {.size = sizeof event};
    bool masked = false;
    if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        char *name = xformat("%s%s:%s", prefix, event.name, mask.name);
        visit(&(struct pmu_entry){name, pmu, mask.desc ? mask.desc : ""}, context);
        free(name);
        masked = true;
    }
    if (!masked) {
        char *name = xformat("%s%s", prefix, event.name);
        visit(&(struct pmu_entry){name, pmu, event.desc ? event.desc : ""}, context);
        free(name);
    }
}

void pmu_libpfm_each(pmu_visitor *visit, void *context)
{
    for (int id = 0; started() && id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        /* Generic and RAPL events come from names.c, which asks sysfs whether they exist. */
        if (pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type == PFM_PMU_TYPE_OS_GENERIC || strstr(pmu.name, "rapl"))
            continue;
        char *prefix = pmu.type == PFM_PMU_TYPE_CORE ? xstrdup("") : xformat("%s::", pmu.name);
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index))
            each_of_event(index, pmu.name, prefix, visit, context);
        free(prefix);
    }
}
