/* Holds the sorter to qsort, on streams shaped as perf writes them: a run for each CPU and round.
 */
#include "stream/sorter.h"
#include "base/base.h"
#include "check.h"

enum {
    CPUS = 7,
    COUNT_MAX = 40000,
};

struct item {
    struct perf_event_header header;
    u64 time;
    u64 serial;
    u8 filling[600];
};

struct key {
    u64 time;
    u64 serial;
};

static struct key sent[COUNT_MAX];
static struct key got[COUNT_MAX];
static size_t sent_count;
static size_t got_count;

static int compare_keys(const void *left, const void *right)
{
    const struct key *a = left;
    const struct key *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->serial < b->serial ? -1 : a->serial > b->serial;
}

static void drain(struct sorter *sorter)
{
    for (struct record record; sorter_next(sorter, &record);) {
        struct item item = {0};
        memcpy(&item, record.data, record.size);
        CHECK_EQ(record.time, item.time);
        CHECK_EQ(record.data[record.size - 1], (u8)item.serial);
        got[got_count++] = (struct key){item.time, item.serial};
    }
}

static void send(struct sorter *sorter, u64 *seed, u64 time)
{
    struct item item = {.time = time, .serial = sent_count};
    item.header.type = PERF_RECORD_SAMPLE;
    item.header.size = offsetof(struct item, filling) + 1 + random_below(seed, sizeof item.filling);
    memset(item.filling, (u8)item.serial, sizeof item.filling);
    struct record record;
    CHECK(record_frame((const u8 *)&item, sizeof item, &record));
    record.time = time;
    sent[sent_count++] = (struct key){time, item.serial};
    sorter_add(sorter, &record);
    drain(sorter);
}

/* Returns the most records that the sorter held at once. */
static size_t run(u64 seed, size_t budget, bool rounds)
{
    struct sorter *sorter = sorter_new(budget);
    u64 read_to[CPUS] = {0};
    u64 now = 1;
    size_t most_held = 0;
    sent_count = got_count = 0;

    while (sent_count < COUNT_MAX / 2) {
        /* Time passes while the rings are read, so a round overlaps the next. */
        for (size_t cpu = 0; cpu < CPUS; cpu++) {
            now += random_below(&seed, 20);
            while ((read_to[cpu] += random_below(&seed, 6)) < now)
                send(sorter, &seed, read_to[cpu] + 1);
            read_to[cpu] = now;
        }
        if (rounds)
            sorter_round(sorter);
        drain(sorter);
        most_held = MAX(most_held, sent_count - got_count);
    }
    sorter_release_all(sorter);
    drain(sorter);
    sorter_free(sorter);

    qsort(sent, sent_count, sizeof *sent, compare_keys);
    CHECK_EQ(got_count, sent_count);
    CHECK(memcmp(got, sent, sent_count * sizeof *sent) == 0);
    return most_held;
}

int main(void)
{
    for (u64 seed = 1; seed <= 8; seed++) {
        CHECK(run(seed, SIZE_MAX, true) < 1500);
        CHECK(run(seed, SIZE_MAX, false) >= COUNT_MAX / 2);
        CHECK(run(seed, 2 << 20, false) < 7000);
    }
    return 0;
}
