#include "record/pmu/names.h"

#include <stdio.h>
#include <string.h>

#include "record/pmu/terms.h"

#define HARDWARE(id) "PERF_COUNT_HW_" #id, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) "PERF_COUNT_SW_" #id, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id, NULL

static const struct {
    const char *name, *other_name, *constant;
    u32 type;
    u64 config;
    const char *arm_name;
} plain[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "cpu_cycles"},
    {"instructions", "", HARDWARE(INSTRUCTIONS), "inst_retired"},
    {"cache-references", "", HARDWARE(CACHE_REFERENCES), "l1d_cache"},
    {"cache-misses", "", HARDWARE(CACHE_MISSES), "l1d_cache_refill"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "br_retired"},
    {"branch-misses", "", HARDWARE(BRANCH_MISSES), "br_mis_pred"},
    {"bus-cycles", "", HARDWARE(BUS_CYCLES), "bus_cycles"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "stall_frontend"},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "stall_backend"},
    {"ref-cycles", "", HARDWARE(REF_CPU_CYCLES), NULL},
    {"cpu-clock", "", SOFTWARE(CPU_CLOCK)},
    {"task-clock", "", SOFTWARE(TASK_CLOCK)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", "", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", "", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"alignment-faults", "", SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", "", SOFTWARE(EMULATION_FAULTS)},
    {"cgroup-switches", "", SOFTWARE(CGROUP_SWITCHES)},
    {"dummy", "", SOFTWARE(DUMMY)},
};

/* In the order of the kernel's ids, each with a bit for every operation that perf accepts on it. */
static const struct {
    const char *name;
    unsigned operations;
} caches[] = {{"L1-dcache", 7}, {"L1-icache", 5}, {"LLC", 7}, {"dTLB", 7},
              {"iTLB", 1},      {"branch", 1},    {"node", 7}};

static const char *const cache_results[][2] = {
    {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};

static const struct pmu_synonym synonyms[] = {
    {"TSC", "msr/tsc/", 0},
    {"APERF", "msr/aperf/", 0},
    {"MPERF", "msr/mperf/", 0},
    {"PPERF", "msr/pperf/", 0},
    {"IRPERF", "msr/irperf/", 0},
    {"SMI", "msr/smi/", 0},
    {"RAPL_ENERGY_PKG", "power/energy-pkg/", 0},
    {"RAPL_ENERGY_CORES", "power/energy-cores/", 0},
    {"RAPL_ENERGY_DRAM", "power/energy-ram/", 0},
    {"RAPL_ENERGY_GPU", "power/energy-gpu/", 0},
    {"RAPL_ENERGY_PSYS", "power/energy-psys/", 0},
    {"UNHALTED_CORE_CYCLES", "cycles", 0x003c},
    {"CPU_CLK_THREAD_UNHALTED:THREAD_P", "cycles", 0x003c},
    {"CPU_CLK_THREAD_UNHALTED:REF_P", "ref-cycles", 0x013c},
    {"UNHALTED_REFERENCE_CYCLES", "ref-cycles", 0},
    {"INSTRUCTIONS_RETIRED", "instructions", 0x00c0},
    {"INSTRUCTION_RETIRED", "instructions", 0x00c0},
    {"INST_RETIRED.ANY", "instructions", 0x00c0},
    {"LLC_REFERENCES", "cache-references", 0x4f2e},
    {"LLC_MISSES", "cache-misses", 0x412e},
    {"LAST_LEVEL_CACHE_REFERENCES", "cache-references", 0x4f2e},
    {"LAST_LEVEL_CACHE_MISSES", "cache-misses", 0x412e},
    {"BRANCH_INSTRUCTIONS_RETIRED", "branches", 0x00c4},
    {"MISPREDICTED_BRANCH_RETIRED", "branch-misses", 0x00c5},
};

static bool cache_event_at(size_t index, struct pmu_generic *generic)
{
    for (u64 cache = 0; cache < COUNT_OF(caches); cache++) {
        for (u64 operation = 0; operation < COUNT_OF(cache_results); operation++) {
            if (!(caches[cache].operations >> operation & 1))
                continue;
            if (index >= 2) {
                index -= 2;
                continue;
            }
            *generic = (struct pmu_generic){.type = PERF_TYPE_HW_CACHE,
                                            .config = cache | operation << 8 | index << 16};
            snprintf(generic->name, sizeof generic->name, "%s-%s", caches[cache].name,
                     cache_results[operation][index]);
            return true;
        }
    }
    return false;
}

bool pmu_generic_at(size_t index, struct pmu_generic *generic)
{
    if (index >= COUNT_OF(plain))
        return cache_event_at(index - COUNT_OF(plain), generic);
    *generic = (struct pmu_generic){.type = plain[index].type,
                                    .config = plain[index].config,
                                    .arm_name = plain[index].arm_name};
    snprintf(generic->name, sizeof generic->name, "%s", plain[index].name);
    return true;
}

/* To perf, CACHE-misses means the misses of loads. libpfm4's LLC_MISSES is another event. */
static bool is_short_for(const char *name, const char *whole)
{
    const char *rest = strstr(whole, "-load-misses");
    return rest && strncasecmp(name, whole, rest - whole) == 0 &&
           strcasecmp(name + (rest - whole), "-misses") == 0;
}

bool pmu_generic_find(const char *name, struct pmu_generic *generic)
{
    for (size_t i = 0; *name && pmu_generic_at(i, generic); i++) {
        if (pmu_same_name(name, generic->name) || is_short_for(name, generic->name))
            return true;
        if (i < COUNT_OF(plain) &&
            (pmu_same_name(name, plain[i].other_name) || pmu_same_name(name, plain[i].constant)))
            return true;
    }
    return false;
}

const struct pmu_synonym *pmu_synonym_at(size_t index)
{
    return index < COUNT_OF(synonyms) ? &synonyms[index] : NULL;
}

const struct pmu_synonym *pmu_synonym_find(const char *name)
{
    static const char *const prefixes[] = {"rapl::", "amd64_rapl::", "ix86arch::", "msr::"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            name += strlen(prefixes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(synonyms); i++) {
        if (pmu_same_name(name, synonyms[i].name))
            return &synonyms[i];
    }
    return NULL;
}
