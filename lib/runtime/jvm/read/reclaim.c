#include "runtime/jvm/read/reclaim.h"

#include "runtime/jvm/read/layout.h"

enum {
    COUNTERS_MAX = 4096,
    /* In the format of hsperfdata, which jstat reads from every JDK. */
    PERF_MAGIC = 0xc0c0feca,
    PERF_FIRST_ENTRY = 24,
    PERF_ENTRY_COUNT = 28,
    ENTRY_NAME = 4,
    ENTRY_DATA = 16,
};

#define SEARCH_INTERVAL (50 * NS_PER_MS)
#define CLOCK_SLACK (5 * NS_PER_MS)

/* The counters are all there once the JVM has started; -XX:-UsePerfData leaves none. */
static void search_counters(struct reclaims *reclaims, struct reading *reading)
{
    struct memory *memory = &reading->memory;
    u64 start = jvm_get_static(reading, PERF_MEMORY), began_ms = 0, frequency = 0;
    if (!start || memory_u32(memory, start) != PERF_MAGIC) {
        reclaims->next_search = UINT64_MAX;
        return;
    }
    u64 entry = start + memory_u32(memory, start + PERF_FIRST_ENTRY);
    u32 count = memory_u32(memory, start + PERF_ENTRY_COUNT);
    for (u32 i = 0; i < MIN(count, COUNTERS_MAX); i++, entry += memory_u32(memory, entry)) {
        char name[64];
        memory_string(memory, entry + memory_u32(memory, entry + ENTRY_NAME), name, sizeof name);
        u64 data = entry + memory_u32(memory, entry + ENTRY_DATA);
        /* Collector 0 is the young one; 2 stands for the pauses of a concurrent cycle. */
        if (strcmp(name, "sun.gc.collector.1.lastEntryTime") == 0)
            reclaims->entered_at[0] = data;
        else if (strcmp(name, "sun.gc.collector.2.lastEntryTime") == 0)
            reclaims->entered_at[1] = data;
        else if (strcmp(name, "java.cls.unloadedClasses") == 0)
            reclaims->unloaded_at = data;
        else if (strcmp(name, "sun.rt.createVmBeginTime") == 0)
            began_ms = memory_u64(memory, data);
        else if (strcmp(name, "sun.os.hrt.frequency") == 0)
            frequency = memory_u64(memory, data);
    }
    reclaims->has_counters =
        began_ms && reclaims->unloaded_at && (reclaims->entered_at[0] || reclaims->entered_at[1]);
    if (began_ms)
        reclaims->next_search = UINT64_MAX;
    if (reclaims->has_counters && frequency == NS_PER_SECOND && began_ms < 1ULL << 43)
        reclaims->origin = monotonic_at((struct timespec){
            .tv_sec = (time_t)(began_ms / 1000), .tv_nsec = (long)(began_ms % 1000 * NS_PER_MS)});
}

static u64 counter(struct memory *memory, u64 address, size_t size)
{
    u64 value = 0;
    if (address)
        memory_copy_now(memory, address, &value, size);
    return value;
}

/* When the last collection began, at the latest. One that began before a sample frees nothing that
 * is on its stack. The JVM's own word is not taken if the wall clock seems to have been set. */
static u64 time_of_change(const struct reclaims *reclaims, u64 now)
{
    u64 told = reclaims->origin + reclaims->collections + CLOCK_SLACK;
    return reclaims->origin && told >= reclaims->checked ? MIN(told, now) : now;
}

void reclaims_check(struct reclaims *reclaims, struct reading *reading)
{
    struct memory *memory = &reading->memory;
    u64 before = monotonic_ns(), unloaded, collections = 0;
    bool was_bad = memory->bad;
    if (before >= reclaims->next_search) {
        reclaims->next_search = before + SEARCH_INTERVAL;
        search_counters(reclaims, reading);
    }
    memory->bad = false;
    if (reclaims->has_counters) {
        for (int i = 0; i < MAJOR_COLLECTORS; i++) {
            u64 entered = counter(memory, reclaims->entered_at[i], sizeof(u64));
            collections = MAX(collections, entered);
        }
        unloaded = counter(memory, reclaims->unloaded_at, sizeof(u64));
    } else {
        u64 heap = jvm_get_static(reading, COLLECTED_HEAP);
        unloaded = collections =
            counter(memory, heap + jvm_field(reading, TOTAL_COLLECTIONS)->offset, sizeof(u32));
    }
    if (memory->bad)
        return;
    memory->bad = was_bad;

    bool lost_classes = unloaded != reclaims->unloaded;
    if (lost_classes || collections != reclaims->collections) {
        reclaims->unloaded = unloaded;
        reclaims->collections = collections;
        reclaims->epoch++;
        reclaims->code_freed = time_of_change(reclaims, monotonic_ns());
        if (lost_classes)
            reclaims->classes_freed = reclaims->code_freed;
    }
    reclaims->checked = before;
}

bool lifetime_reaches(struct lifetime *lifetime, const struct reclaims *reclaims,
                      const struct reading *reading)
{
    bool current = lifetime->in_use && lifetime->epoch == reclaims->epoch;
    if (current)
        lifetime->until = MAX(lifetime->until, reclaims->checked);
    /* A process that has ended cannot be asked, so its last moments go by those before. */
    bool was_calm = reclaims->code_freed + NS_PER_SECOND < reclaims->checked;
    return reading->time <= lifetime->until || (current && reading->memory.gone && was_calm);
}

struct lifetime lifetime_begin(const struct reclaims *reclaims)
{
    return (struct lifetime){.until = monotonic_ns(), .epoch = reclaims->epoch};
}

/* What has been freed keeps its bytes until its room is taken, which no counter shows. Only a
 * sample from after the last collection proves that a thing was not among it. */
void lifetime_settle(struct lifetime *lifetime, const struct reading *reading, u64 freed,
                     const struct lifetime *before)
{
    lifetime->since = before ? MIN(before->since, freed) : freed;
    lifetime->in_use = reading->time >= freed;
}
