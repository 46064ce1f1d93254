/* Holds the interval map to a plain array with one entry for each address. */
#include "base/ivmap.h"
#include "check.h"

enum {
    SPACE = 6000,
    STEPS = 4000,
};

struct cell {
    void *value;
    u64 offset;
};

static void compare(const struct ivmap *map, const struct cell *model)
{
    u64 covered = 0;
    for (u64 address = 0; address < SPACE; address++) {
        const struct interval *found = ivmap_find(map, address);
        CHECK((found ? found->value : NULL) == model[address].value);
        if (found)
            CHECK_EQ(found->offset + address - found->start, model[address].offset);
        covered += found != NULL;
    }
    u64 at = 0;
    for (const struct interval *next; (next = ivmap_from(map, at)); at = next->end) {
        CHECK(next->start >= at && next->start < next->end);
        covered -= next->end - next->start;
    }
    CHECK_EQ(covered, 0);
}

static void run(u64 seed)
{
    static struct cell model[SPACE];
    static char values[STEPS];
    struct ivmap map = {0};
    memset(model, 0, sizeof model);

    for (size_t step = 0; step < STEPS; step++) {
        /* Mostly small ranges, which split blocks, and now and then one that spans several. */
        u64 start = random_below(&seed, SPACE);
        u64 length = random_below(&seed, random_below(&seed, 400) ? 5 : SPACE / 2);
        u64 end = MIN(start + length, SPACE);
        u64 offset = random_below(&seed, 1000);
        void *value = random_below(&seed, 6) ? &values[step] : NULL;
        if (value)
            ivmap_put(&map, (struct interval){start, end, offset, value});
        else
            ivmap_erase(&map, start, end);
        for (u64 address = start; address < end; address++)
            model[address] = (struct cell){value, offset + address - start};
        if (step % 200 == 0)
            compare(&map, model);
    }
    struct ivmap copy = ivmap_copy(&map);
    ivmap_erase(&map, 0, UINT64_MAX);
    CHECK(!ivmap_from(&map, 0));
    compare(&copy, model);
    ivmap_free(&copy);
    ivmap_free(&map);
}

int main(void)
{
    for (u64 seed = 1; seed <= 12; seed++)
        run(seed);
    return 0;
}
