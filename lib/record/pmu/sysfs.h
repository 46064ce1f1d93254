/* The PMUs that the kernel lists in /sys/bus/event_source/devices, and their named events. */
#pragma once

#include "record/pmu/event.h"

struct pmu_device {
    char name[64];
    char *path;
    u32 type;
    bool core;        /* the processor's own counters */
    bool per_package; /* it has a cpumask: one CPU stands for each package */
    bool some_cpus;
    cpu_set_t cpus;
};

/* Owns its pointers until pmu_devices_free. It is empty where sysfs is not mounted. */
struct pmu_devices {
    struct pmu_device *list;
    size_t count;
    size_t cores;
};

void pmu_devices_read(const char *root, struct pmu_devices *devices);
void pmu_devices_free(struct pmu_devices *devices);
const struct pmu_device *pmu_device_named(const struct pmu_devices *devices, const char *name);
const struct pmu_device *pmu_device_of_type(const struct pmu_devices *devices, u32 type);
/* Whether `name` is the device's, or its family's: uncore_imc and imc both mean uncore_imc_0. */
bool pmu_name_covers(const char *device, const char *name);

/* Appends a part with only its size, type and CPUs set. */
struct pmu_part *pmu_add_part(struct pmu_event *event, const char *pmu, u32 type);
struct pmu_part *pmu_add_device_part(struct pmu_event *event, const struct pmu_device *device);

/* The file name of one of the device's events, or NULL. The caller frees it. */
char *pmu_device_find_event(const struct pmu_device *device, const char *name);
/* Whether a file in events/ is an event, and not the scale or unit of one. */
bool pmu_is_event_file(const char *name);

/* Appends the part for DEVICE/TERMS/. `*spelled` gets TERMS as sysfs spells them, and the caller
 * frees it. -ENOENT for a term that the device lacks, -EINVAL for a bad value. */
int pmu_device_encode(const struct pmu_device *device, const char *terms, struct pmu_event *event,
                      char **spelled, struct error *err);
