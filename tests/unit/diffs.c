/* Snapshots that travel as differences come back byte for byte, however threads and depths mix. */
#include "stream/diffs.h"

#include "check.h"

enum {
    THREADS = 40, /* more than a small machine has lanes */
    SPAN = 3 * DIFFS_STACK_MAX,
    SAMPLES = 4000,
};

static const struct stream_event event = {
    .attr = {.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_STACK_USER}};
static u8 stacks[THREADS][SPAN];

static struct sample sample_at(size_t thread, size_t sp, size_t size)
{
    return (struct sample){.misc = PERF_RECORD_MISC_USER,
                           .who = {.pid = 7, .tid = 500 + (s32)thread},
                           .stack = {stacks[thread] + sp, size}};
}

static struct record framed(const struct buf *bytes)
{
    struct record record;
    CHECK(record_frame(bytes->data, bytes->size, &record));
    record.event = &event;
    return record;
}

/* Returns the size that it travelled in. */
static size_t carry(struct diffs *from, struct diffs *to, const struct sample *sample, u64 sp)
{
    struct buf sent = {0}, whole = {0};
    CHECK(diffs_encode(from, &sent, &event.attr, sample, sp));
    CHECK(sample_encode(&whole, &event.attr, sample));
    struct record record = framed(&sent);
    CHECK(!(record.misc & MISC_STACK_DIFF) || diffs_restore(to, &record));
    CHECK_EQ(record.size, whole.size);
    CHECK(memcmp(record.data, whole.data, whole.size) == 0);
    size_t size = sent.size;
    buf_free(&sent);
    buf_free(&whole);
    return size;
}

static void test_round_trips(u64 seed, size_t cpu_count)
{
    struct diffs from = {0}, to = {0};
    diffs_plan(&from, cpu_count);
    for (int i = 0; i < SAMPLES; i++) {
        size_t thread = random_below(&seed, THREADS);
        for (u64 changes = random_below(&seed, 40); changes--;)
            stacks[thread][random_below(&seed, SPAN)] = (u8)random_below(&seed, 256);
        size_t sizes[] = {0, DIFFS_STACK_MAX, DIFFS_STACK_MAX + 8,
                          random_below(&seed, DIFFS_STACK_MAX), random_below(&seed, 300)};
        size_t size = sizes[random_below(&seed, COUNT_OF(sizes))];
        size_t sp = random_below(&seed, SPAN - size);
        struct sample sample = sample_at(thread, sp, size);
        carry(&from, &to, &sample, 0x7ffd00001234 + sp);
    }
    diffs_free(&from);
    diffs_free(&to);
}

static void test_a_deeper_call_costs_only_its_own_frames(void)
{
    struct diffs from = {0}, to = {0};
    for (size_t i = 0; i < SPAN; i++)
        stacks[0][i] = (u8)(i % 251 + 1);
    struct sample outer = sample_at(0, 4096, 8192), inner = sample_at(0, 3840, 8448);
    CHECK(carry(&from, &to, &outer, 4096) > 8192);
    CHECK(carry(&from, &to, &inner, 3840) < 256 + 128);
    diffs_free(&from);
    diffs_free(&to);
}

static void test_noise_is_refused_or_stays_in_bounds(u64 seed)
{
    struct diffs to = {0};
    int refused = 0;
    for (int i = 0; i < SAMPLES; i++) {
        u32 noise[64] = {(u32)(random_below(&seed, 1 << 16) << 16 | random_below(&seed, 600)),
                         (u32)random_below(&seed, 1 << 16)};
        noise[2 + random_below(&seed, 12)] = (u32)random_below(&seed, 8);
        struct sample sample = {.misc = MISC_STACK_DIFF,
                                .stack = {(u8 *)noise, random_below(&seed, sizeof noise)}};
        struct buf bytes = {0};
        sample_encode(&bytes, &event.attr, &sample);
        struct record record = framed(&bytes);
        refused += !diffs_restore(&to, &record);
        buf_free(&bytes);
    }
    CHECK(refused > SAMPLES / 2 && refused < SAMPLES);
    diffs_free(&to);
}

int main(void)
{
    test_round_trips(1, 2);
    test_round_trips(3, 1000);
    test_a_deeper_call_costs_only_its_own_frames();
    test_noise_is_refused_or_stays_in_bounds(2);
    return 0;
}
