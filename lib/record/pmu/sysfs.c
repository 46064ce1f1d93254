#include "record/pmu/sysfs.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/pmu/files.h"
#include "record/pmu/terms.h"

static bool read_cpus(struct pmu_device *device, const char *file)
{
    char *line = pmu_read_line("%s/%s", device->path, file);
    bool found = line != NULL;
    if (found)
        device->some_cpus = pmu_parse_cpus(line, &device->cpus);
    free(line);
    return found;
}

static bool read_device(const char *folder, const char *name, struct pmu_device *device)
{
    u64 type;
    char *line = pmu_read_line("%s/%s/type", folder, name);
    bool valid = line && pmu_parse_number(line, &type) && type <= UINT32_MAX &&
                 strlen(name) < sizeof device->name;
    free(line);
    if (!valid)
        return false;
    *device = (struct pmu_device){.path = xformat("%s/%s", folder, name), .type = type};
    snprintf(device->name, sizeof device->name, "%s", name);
    device->core = read_cpus(device, "cpus") || strcmp(name, "cpu") == 0;
    device->per_package = !device->core && read_cpus(device, "cpumask");
    return true;
}

void pmu_devices_read(const char *root, struct pmu_devices *devices)
{
    char *folder = xformat("%s/sys/bus/event_source/devices", root ? root : "");
    struct pmu_names names = pmu_read_names(folder, "");
    *devices = (struct pmu_devices){.list = xcalloc(names.count + 1, sizeof *devices->list)};
    for (size_t i = 0; i < names.count; i++) {
        if (read_device(folder, names.list[i], &devices->list[devices->count]))
            devices->cores += devices->list[devices->count++].core;
    }
    pmu_names_free(&names);
    free(folder);
}

void pmu_devices_free(struct pmu_devices *devices)
{
    for (size_t i = 0; i < devices->count; i++)
        free(devices->list[i].path);
    free(devices->list);
    *devices = (struct pmu_devices){0};
}

const struct pmu_device *pmu_device_named(const struct pmu_devices *devices, const char *name)
{
    for (size_t i = 0; i < devices->count; i++) {
        if (pmu_same_name(devices->list[i].name, name))
            return &devices->list[i];
    }
    return NULL;
}

const struct pmu_device *pmu_device_of_type(const struct pmu_devices *devices, u32 type)
{
    for (size_t i = 0; i < devices->count; i++) {
        if (devices->list[i].type == type)
            return &devices->list[i];
    }
    return NULL;
}

static bool in_family(const char *device, const char *family)
{
    size_t length = strlen(family);
    if (strncasecmp(device, family, length) != 0)
        return false;
    const char *rest = device + length;
    return !*rest || (rest[0] == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

bool pmu_name_covers(const char *device, const char *name)
{
    return pmu_same_name(device, name) || in_family(device, name) ||
           (starts_with(device, "uncore_") && in_family(device + strlen("uncore_"), name));
}

struct pmu_part *pmu_add_part(struct pmu_event *event, const char *pmu, u32 type)
{
    event->parts = xrealloc(event->parts, event->part_count + 1, sizeof *event->parts);
    struct pmu_part *part = &event->parts[event->part_count++];
    memset(part, 0, sizeof *part);
    part->attr.size = sizeof part->attr;
    part->attr.type = type;
    snprintf(part->pmu, sizeof part->pmu, "%s", pmu);
    return part;
}

struct pmu_part *pmu_add_device_part(struct pmu_event *event, const struct pmu_device *device)
{
    struct pmu_part *part = pmu_add_part(event, device->name, device->type);
    part->some_cpus = device->some_cpus;
    part->cpus = device->cpus;
    event->hardware |= device->core;
    event->per_package |= device->per_package;
    event->count_only |= device->per_package || strcmp(device->name, "msr") == 0;
    return part;
}

bool pmu_is_event_file(const char *name)
{
    return !ends_with(name, ".scale") && !ends_with(name, ".unit") &&
           !ends_with(name, ".per-pkg") && !ends_with(name, ".snapshot");
}

char *pmu_device_find_event(const struct pmu_device *device, const char *name)
{
    return pmu_is_event_file(name) ? pmu_find_name(device->path, "events", name) : NULL;
}

/* One DEVICE/TERMS/ being encoded. */
struct encoder {
    const struct pmu_device *device;
    const char *given; /* the user's terms */
    struct pmu_event *event;
    struct perf_event_attr *attr;
    struct error *err;
};

/* The terms that perf knows for every PMU. */
static const char *apply_common_term(const char *name, u64 value, struct perf_event_attr *attr)
{
    static const char *const names[] = {"config", "config1", "config2", "period", "freq"};
    __u64 *fields[] = {&attr->config, &attr->config1, &attr->config2, &attr->sample_period,
                       &attr->sample_freq};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (pmu_same_name(name, names[i])) {
            *fields[i] = value;
            attr->freq |= strcmp(names[i], "freq") == 0;
            return names[i];
        }
    }
    return NULL;
}

static int apply_format_term(struct encoder *e, const char *name, u64 value, struct buf *spelled)
{
    char *file = pmu_find_name(e->device->path, "format", name);
    char *format = file ? pmu_read_line("%s/format/%s", e->device->path, file) : NULL;
    int result = format ? pmu_apply_format(format, value, e->attr) : -ENOENT;
    if (result == 0)
        buf_puts(spelled, file);
    else if (result == -ENOENT)
        fail(e->err, ENOENT, "PMU '%s' has no event or term '%s'", e->device->name, name);
    else if (result == -ERANGE)
        result = fail(e->err, EINVAL, "%#llx does not fit in '%s' (%s)", (unsigned long long)value,
                      file, format);
    else
        fail(e->err, EINVAL, "cannot use the format of '%s': '%s'", file, format);
    free(format);
    free(file);
    return result;
}

static int apply_term(struct encoder *e, const struct pmu_term *term, struct buf *spelled)
{
    u64 value;
    int result = 0;
    if (term->value && pmu_same_name(term->name, "name")) {
        buf_printf(spelled, "name=%s", term->value);
        return 0;
    }
    if (!term->value && pmu_parse_raw(term->name, &value)) {
        e->attr->config = value;
        buf_printf(spelled, "config=%#llx", (unsigned long long)value);
        return 0;
    }
    value = 1;
    if (term->value && !pmu_parse_number(term->value, &value))
        return fail(e->err, EINVAL, "the value of '%s' is not a number", term->name);
    const char *common = apply_common_term(term->name, value, e->attr);
    if (common)
        buf_puts(spelled, common);
    else
        result = apply_format_term(e, term->name, value, spelled);
    if (term->value)
        buf_printf(spelled, value > 9 ? "=%#llx" : "=%llu", (unsigned long long)value);
    return result;
}

static void read_unit(struct encoder *e, const char *file)
{
    char *unit = pmu_read_line("%s/events/%s.unit", e->device->path, file);
    char *scale = pmu_read_line("%s/events/%s.scale", e->device->path, file);
    double factor = scale ? strtod(scale, NULL) : 0;
    if (unit)
        snprintf(e->event->unit, sizeof e->event->unit, "%s", unit);
    if (isfinite(factor) && factor > 0)
        e->event->scale = factor;
    free(unit);
    free(scale);
}

static bool user_gave(const struct encoder *e, const char *name)
{
    char *copy = xstrdup(e->given), *list = copy;
    bool found = false;
    for (struct pmu_term term; !found && pmu_next_term(&list, &term);)
        found = pmu_same_name(term.name, name);
    free(copy);
    return found;
}

/* Where the user replaces one of its terms, the others are spelled out: perf would OR the two
 * values together. */
static int apply_event_file(struct encoder *e, const char *file, struct buf *spelled)
{
    char *line = pmu_read_line("%s/events/%s", e->device->path, file), *list = line;
    struct buf others = {0};
    bool replaced = false;
    int result = line && *line ? 0 : fail(e->err, EINVAL, "sysfs does not define '%s'", file);
    for (struct pmu_term term; result == 0 && pmu_next_term(&list, &term);) {
        if (pmu_same_name(term.name, "period"))
            continue;
        if (user_gave(e, term.name)) {
            replaced = true;
        } else if (term.value && strcmp(term.value, "?") == 0) {
            result = fail(e->err, EINVAL, "'%s' needs a value for '%s'", file, term.name);
        } else {
            buf_puts(&others, others.size ? "," : "");
            result = apply_term(e, &term, &others);
        }
    }
    buf_puts(spelled, !replaced ? file : buf_cstr(&others));
    read_unit(e, file);
    buf_free(&others);
    free(line);
    return result;
}

int pmu_device_encode(const struct pmu_device *device, const char *terms, struct pmu_event *event,
                      char **spelled, struct error *err)
{
    struct encoder e = {device, terms, event, &pmu_add_device_part(event, device)->attr, err};
    char *copy = xstrdup(terms), *list = copy;
    struct buf out = {0};
    int result = 0;
    for (struct pmu_term term; result == 0 && pmu_next_term(&list, &term);) {
        char *file = term.value ? NULL : pmu_device_find_event(device, term.name);
        struct buf one = {0};
        result = file ? apply_event_file(&e, file, &one) : apply_term(&e, &term, &one);
        buf_printf(&out, "%s%s", out.size && one.size ? "," : "", buf_cstr(&one));
        buf_free(&one);
        free(file);
    }
    free(copy);
    *spelled = buf_cstr(&out);
    return result;
}
