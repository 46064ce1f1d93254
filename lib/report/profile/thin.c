#include "report/profile/thin.h"

enum {
    ROW_SIZE = 160, /* beside its frames, with its entries in tables */
    HALVINGS = 8,   /* of the share admitted, as rows grow by `size_max` */
};

u64 thinner_admit(struct thinner *thinner, struct profile *profile,
                  const struct profile_sample *sample, u64 amount)
{
    typeof(*thinner->by_state) *of = &thinner->by_state[profile->sources[sample->source].state];
    of->seen += (double)amount;
    of->count++;
    of->passed_over += amount;
    double halvings = HALVINGS * ((double)thinner->size / (double)thinner->size_max - 0.5);
    if (halvings > 0 && (double)of->passed_over < of->seen / of->count * exp2(halvings)) {
        profile->is_thinned = true;
        return 0;
    }
    thinner->size += ROW_SIZE + sample->depth * sizeof(u32);
    amount = of->passed_over;
    of->passed_over = 0;
    return amount;
}
