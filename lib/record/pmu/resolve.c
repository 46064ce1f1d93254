/* Looks a name up in each source in turn. A source returns NOT_MINE to pass the name on. */
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/pmu/files.h"
#include "record/pmu/libpfm.h"
#include "record/pmu/names.h"
#include "record/pmu/sysfs.h"
#include "record/pmu/terms.h"
#include "record/pmu/tracepoint.h"

#define NOT_MINE 1
#define MODIFIER_LETTERS "ukhpPGHIDeUK"
#define MODIFIER_LIMIT 8

struct lookup {
    const char *root;
    struct pmu_devices devices;
    struct pmu_event *event;
    struct error *err;
};

static int resolve_plain(struct lookup *l, const char *name);

/* `core` is NULL to leave the choice of PMU to the kernel. */
static int add_generic(struct lookup *l, const struct pmu_generic *generic,
                       const struct pmu_device *core)
{
    if (core && generic->arm_name && starts_with(core->name, "arm")) {
        /* Before Linux 6.6 a generic event cannot name one of several Arm PMUs. */
        char *spelled;
        int result = pmu_device_encode(core, generic->arm_name, l->event, &spelled, l->err);
        free(spelled);
        return result < 0 ? -ENODEV : 0;
    }
    struct pmu_part *part =
        core ? pmu_add_device_part(l->event, core) : pmu_add_part(l->event, "cpu", generic->type);
    part->attr.type = generic->type;
    part->attr.config = generic->config;
    if (core && l->devices.cores > 1)
        part->attr.config |= (u64)core->type << PERF_PMU_TYPE_SHIFT;
    l->event->hardware = true;
    return 0;
}

static int try_generic(struct lookup *l, const char *name)
{
    struct pmu_generic generic;
    int result = 0;
    if (!pmu_generic_find(name, &generic))
        return NOT_MINE;
    l->event->encoding = xstrdup(generic.name);
    if (generic.type == PERF_TYPE_SOFTWARE) {
        pmu_add_part(l->event, "software", generic.type)->attr.config = generic.config;
        if (ends_with(generic.name, "-clock")) {
            snprintf(l->event->unit, sizeof l->event->unit, "msec");
            l->event->scale = 1e-6;
        }
        return 0;
    }
    if (l->devices.cores < 2)
        return add_generic(l, &generic, NULL);
    for (size_t i = 0; result == 0 && i < l->devices.count; i++) {
        if (l->devices.list[i].core)
            result = add_generic(l, &generic, &l->devices.list[i]);
    }
    return result;
}

static int add_raw(struct lookup *l, u64 config)
{
    for (size_t i = 0; i < l->devices.count; i++) {
        if (l->devices.list[i].core)
            pmu_add_device_part(l->event, &l->devices.list[i])->attr.config = config;
    }
    if (!l->devices.cores)
        pmu_add_part(l->event, "cpu", PERF_TYPE_RAW)->attr.config = config;
    l->event->hardware = true;
    l->event->encoding = xformat("r%04llx", (unsigned long long)config);
    return 0;
}

static int try_raw(struct lookup *l, const char *name)
{
    u64 config;
    return pmu_parse_raw(name, &config) ? add_raw(l, config) : NOT_MINE;
}

/* mem:ADDRESS[/LENGTH][:rwx] */
static int try_breakpoint(struct lookup *l, const char *name)
{
    if (!starts_with(name, "mem:"))
        return NOT_MINE;
    char *copy = xstrdup(name + strlen("mem:")), *access = copy;
    char *length = strsep(&access, ":"), *address = strsep(&length, "/");
    const char *kinds = access ? access : "rw";
    u64 at, size = strchr(kinds, 'x') ? sizeof(long) : HW_BREAKPOINT_LEN_4;
    bool valid = pmu_parse_number(address, &at) && (!length || pmu_parse_number(length, &size)) &&
                 *kinds && !kinds[strspn(kinds, "rwx")];
    if (valid) {
        struct pmu_part *part = pmu_add_part(l->event, "breakpoint", PERF_TYPE_BREAKPOINT);
        part->attr.bp_addr = at;
        part->attr.bp_len = size;
        part->attr.bp_type = (strchr(kinds, 'r') ? HW_BREAKPOINT_R : 0) |
                             (strchr(kinds, 'w') ? HW_BREAKPOINT_W : 0) |
                             (strchr(kinds, 'x') ? HW_BREAKPOINT_X : 0);
        l->event->encoding = xstrdup(name);
    }
    free(copy);
    return valid ? 0 : fail(l->err, EINVAL, "a breakpoint is mem:ADDRESS[/LENGTH][:rwx]");
}

/* Whether this is what other machines have, and so is absent rather than misspelled. */
static bool exists_elsewhere(const struct lookup *l, const char *name)
{
    static const char *const families[] = {"cpu/",   "cpu_core/", "cpu_atom/", "uncore_",
                                           "armv8_", "cstate_",   "intel_pt/", "amd_"};
    const struct pmu_synonym *synonym;
    for (size_t i = 0; (synonym = pmu_synonym_at(i)); i++) {
        if (pmu_same_name(synonym->meaning, name))
            return true;
    }
    for (size_t i = 0; !l->event->part_count && i < COUNT_OF(families); i++) {
        if (strncasecmp(name, families[i], strlen(families[i])) == 0)
            return true;
    }
    return false;
}

static int add_device_terms(struct lookup *l, const struct pmu_device *device, const char *terms,
                            char **spelled)
{
    struct pmu_generic generic;
    char *file = pmu_device_find_event(device, terms);
    bool is_generic = !file && device->core && pmu_generic_find(terms, &generic) &&
                      generic.type != PERF_TYPE_SOFTWARE;
    free(file);
    free(*spelled);
    if (!is_generic)
        return pmu_device_encode(device, terms, l->event, spelled, l->err);
    *spelled = xstrdup(generic.name);
    return add_generic(l, &generic, device);
}

static int add_family(struct lookup *l, const char *family, const char *terms)
{
    char *spelled = NULL;
    int result = 0;
    for (size_t i = 0; result == 0 && i < l->devices.count; i++) {
        if (pmu_name_covers(l->devices.list[i].name, family))
            result = add_device_terms(l, &l->devices.list[i], terms, &spelled);
    }
    if (!l->event->part_count)
        return fail(l->err, ENOENT, "the kernel has no PMU '%s'", family);
    const char *first = l->event->parts[0].pmu;
    const char *number = l->event->part_count > 1 ? strrchr(first, '_') : NULL;
    int length = number ? (int)(number - first) : (int)strlen(first);
    l->event->encoding = xformat("%.*s/%s/", length, first, spelled);
    free(spelled);
    return result;
}

/* GENERIC/period=N/ or GENERIC/freq=N/, after the event itself was added. */
static int add_rate_term(struct lookup *l, char *terms)
{
    struct pmu_term term;
    u64 value;
    if (!pmu_next_term(&terms, &term) || terms || !term.value ||
        !pmu_parse_number(term.value, &value) ||
        (!pmu_same_name(term.name, "period") && !pmu_same_name(term.name, "freq")))
        return fail(l->err, EINVAL, "this event takes one term, period=N or freq=N");
    bool freq = pmu_same_name(term.name, "freq");
    for (size_t i = 0; i < l->event->part_count; i++) {
        l->event->parts[i].attr.freq = freq;
        l->event->parts[i].attr.sample_period = value;
    }
    char *plain = l->event->encoding;
    l->event->encoding =
        xformat("%s/%s=%llu/", plain, freq ? "freq" : "period", (unsigned long long)value);
    free(plain);
    return 0;
}

/* PMU/TERMS/ */
static int try_device(struct lookup *l, const char *name)
{
    const char *open = strchr(name, '/');
    if (!open)
        return NOT_MINE;
    const char *close = strchr(open + 1, '/');
    if (!close || close[1] || open == name)
        return fail(l->err, EINVAL, "the form is PMU/TERM,.../ and then any of the modifiers ukhp");
    char *family = xstrndup(name, open - name), *terms = xstrndup(open + 1, close - open - 1);
    int result = try_generic(l, family);
    if (result == 0)
        result = add_rate_term(l, terms);
    else if (result == NOT_MINE)
        result = add_family(l, family, terms);
    if (result == -ENOENT && exists_elsewhere(l, name)) {
        result = fail(l->err, ENODEV, "the kernel does not offer %s on this machine", name);
        error_fix(l->err, "use a machine whose processor has it; most virtual machines hide it");
    }
    free(terms);
    free(family);
    return result;
}

/* A sysfs event without its PMU means that event on every PMU that has it. */
static int try_bare_sysfs(struct lookup *l, const char *name)
{
    int result = NOT_MINE;
    for (size_t i = 0; result >= 0 && i < l->devices.count; i++) {
        const struct pmu_device *device = &l->devices.list[i];
        char *file = pmu_device_find_event(device, name), *spelled;
        if (!file)
            continue;
        result = pmu_device_encode(device, file, l->event, &spelled, l->err);
        free(l->event->encoding);
        l->event->encoding =
            l->event->part_count > 1 ? xstrdup(file) : xformat("%s/%s/", device->name, file);
        free(spelled);
        free(file);
    }
    return result;
}

/* Intel's code for cycles gives it away, also on a model that is newer than libpfm4. */
static bool is_intel(const struct lookup *l)
{
    const struct pmu_device *cpu = pmu_device_named(&l->devices, "cpu");
    char *cycles = cpu ? pmu_read_line("%s/events/cpu-cycles", cpu->path) : NULL;
    bool found = cycles && strcmp(cycles, "event=0x3c") == 0;
    free(cycles);
    return found || pmu_device_named(&l->devices, "cpu_core") || pmu_libpfm_sees_intel();
}

static int try_synonym(struct lookup *l, const char *name)
{
    const struct pmu_synonym *synonym = pmu_synonym_find(name);
    if (!synonym)
        return NOT_MINE;
    if (synonym->intel_code && is_intel(l))
        return add_raw(l, synonym->intel_code);
    return resolve_plain(l, synonym->meaning);
}

static int resolve_plain(struct lookup *l, const char *name)
{
    static int (*const sources[])(struct lookup *, const char *) = {
        try_generic, try_raw, try_breakpoint, try_device, try_synonym, try_bare_sysfs};
    int result = NOT_MINE;
    for (size_t i = 0; result == NOT_MINE && i < COUNT_OF(sources); i++)
        result = sources[i](l, name);
    return result;
}

static int add_libpfm_generic(struct lookup *l, const struct perf_event_attr *attr)
{
    struct pmu_generic generic;
    for (size_t i = 0; pmu_generic_at(i, &generic); i++) {
        if (generic.type == attr->type && generic.config == attr->config)
            return try_generic(l, generic.name);
    }
    return NOT_MINE;
}

static int add_libpfm_specific(struct lookup *l, const struct perf_event_attr *attr)
{
    const struct pmu_device *device = pmu_device_of_type(&l->devices, attr->type);
    bool core = attr->type == PERF_TYPE_RAW || (device && device->core);
    if (core && !attr->config1 && l->devices.cores < 2)
        return add_raw(l, attr->config);
    if (!device && !core)
        return fail(l->err, ENODEV, "the kernel has no PMU for this event");
    struct pmu_part *part =
        device ? pmu_add_device_part(l->event, device) : pmu_add_part(l->event, "cpu", attr->type);
    struct buf text = {0};
    part->attr.config = attr->config;
    part->attr.config1 = attr->config1;
    buf_printf(&text, "%s/config=%#llx", part->pmu, attr->config);
    if (attr->config1)
        buf_printf(&text, ",config1=%#llx", attr->config1);
    buf_puts(&text, "/");
    l->event->encoding = buf_cstr(&text);
    l->event->hardware = core;
    return 0;
}

static int try_libpfm(struct lookup *l, const char *name)
{
    struct perf_event_attr attr;
    int result = pmu_libpfm_encode(name, &attr, l->err);
    if (result < 0)
        return result == -ENOENT ? NOT_MINE : result;
    if (attr.type == PERF_TYPE_RAW || attr.type >= PERF_TYPE_MAX)
        result = add_libpfm_specific(l, &attr);
    else
        result = add_libpfm_generic(l, &attr);
    if (result != 0)
        return result;
    if (attr.exclude_user != attr.exclude_kernel)
        pmu_event_modify(l->event, attr.exclude_user ? "k" : "u");
    pmu_event_modify(l->event, &"ppp"[3 - attr.precise_ip]);
    pmu_event_modify(l->event, attr.exclusive ? "e" : "");
    return 0;
}

/* Moves perf's modifiers from the end of `name` into `letters`. */
static void cut_modifiers(char *name, char letters[MODIFIER_LIMIT + 1])
{
    size_t count = 0;
    for (bool more = true; more;) {
        char *end = name + strlen(name), *start = end;
        while (start > name && strchr(MODIFIER_LETTERS, start[-1]))
            start--;
        if (start == end || start == name || !strchr(":/", start[-1]) ||
            count + (end - start) > MODIFIER_LIMIT)
            break;
        for (const char *at = start; at < end; at++)
            letters[count++] = *at == 'U' || *at == 'K' ? pmu_fold(*at) : *at;
        more = start[-1] == ':';
        start[more ? -1 : 0] = '\0';
    }
    letters[count] = '\0';
}

static int try_other_processor(struct lookup *l, const char *name)
{
    const char *processor = pmu_libpfm_other_processor(name);
    if (!processor)
        return NOT_MINE;
    fail(l->err, ENODEV, "this is an event of processors such as %s, and libpfm4 sees none here",
         processor);
    error_fix(l->err, "use a generic event such as cycles, or the raw code from the processor's "
                      "manual, as in r00c0");
    return -ENODEV;
}

/* Without tracefs, a slip in EVENT:MASK must not be taken for a tracepoint. */
static int try_tracepoint(struct lookup *l, const char *name)
{
    struct error nearest;
    if (!pmu_looks_like_tracepoint(name))
        return NOT_MINE;
    int result = pmu_tracepoint_resolve(l->root, name, l->event, l->err);
    if (result == 0)
        return 0;
    if (try_other_processor(l, name) < 0)
        return -ENODEV;
    return result == -EACCES && pmu_suggest(l->root, name, &nearest) ? NOT_MINE : result;
}

/* libpfm4 sees the whole name first: to it ":e" is an edge, and ":I" may be a unit mask. */
static int resolve_name(struct lookup *l, const char *name, const char *bare, const char *letters)
{
    int result = resolve_plain(l, bare);
    if (result == NOT_MINE && try_libpfm(l, name) == 0)
        return 0;
    if (result == NOT_MINE)
        result = try_libpfm(l, bare);
    if (result == NOT_MINE)
        result = try_tracepoint(l, bare);
    if (result == NOT_MINE)
        result = try_other_processor(l, bare);
    if (result == 0)
        pmu_event_modify(l->event, letters);
    return result == NOT_MINE ? fail(l->err, ENOENT, "no event has this name") : result;
}

int pmu_resolve(const char *root, const char *name, struct pmu_event *event, struct error *err)
{
    *event = (struct pmu_event){.scale = 1};
    if (strlen(name) > PMU_NAME_LIMIT)
        return fail(err, ENOENT, "an event's name has at most %d bytes", PMU_NAME_LIMIT);
    if (name[pmu_name_length(name)])
        return fail(err, ENOENT, "this is a list, and one event is wanted");

    struct lookup l = {.root = root, .event = event, .err = err};
    char *bare = xstrdup(name), letters[MODIFIER_LIMIT + 1];
    cut_modifiers(bare, letters);
    pmu_devices_read(root, &l.devices);
    int result = resolve_name(&l, name, bare, letters);
    if (result == -EINVAL || result == -ENOENT) {
        result = -ENOENT;
        if (err)
            pmu_suggest(root, bare, err);
    }
    if (result < 0)
        pmu_event_free(event);
    pmu_devices_free(&l.devices);
    free(bare);
    return result;
}
