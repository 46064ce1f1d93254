#include "runtime/allocations/thinner.h"

#define REVIEW_INTERVAL (NS_PER_SECOND / REVIEWS_A_SECOND)
#define STRETCH_MAX (1ULL << 40)

enum {
    REVIEWS_A_SECOND = 5,
};

static void choose(struct thinner *thinner)
{
    thinner->random = thinner->random * 6364136223846793005ULL + 1442695040888963407ULL;
    thinner->chosen = (thinner->random >> 20) % MAX(thinner->stretch, 1);
}

static void review(struct thinner *thinner, u64 time, u64 rate)
{
    double seconds = (double)MAX(saturating_less(time, thinner->reviewed_at), NS_PER_MS) / 1e9;
    double stretch = (double)thinner->bytes / seconds / (double)MAX(rate, 1);
    *thinner = (struct thinner){.stretch = (u64)MIN(stretch, (double)STRETCH_MAX),
                                .random = thinner->random,
                                .reviewed_at = MAX(time, thinner->reviewed_at)};
    choose(thinner);
}

u64 thinner_weigh(struct thinner *thinner, u64 time, u64 bytes, u64 rate)
{
    if (time >= thinner->reviewed_at + REVIEW_INTERVAL ||
        thinner->kept > 2 * rate / REVIEWS_A_SECOND)
        review(thinner, time, rate);
    thinner->bytes += bytes;
    if (bytes >= thinner->stretch) {
        thinner->kept++;
        return bytes;
    }
    u64 hits = thinner->chosen >= thinner->passed && thinner->chosen < thinner->passed + bytes;
    thinner->passed += bytes;
    if (thinner->passed >= thinner->stretch) {
        thinner->passed -= thinner->stretch;
        choose(thinner);
        hits += thinner->chosen < thinner->passed;
    }
    thinner->kept += hits > 0;
    return hits * thinner->stretch;
}
