#include "runtime/merge/plan.h"

#include <stdlib.h>
#include <sys/mman.h>

void jit_plan_add(struct jit_plan *plan, struct insertion insertion)
{
    /* Not GROW, whose zeroing would make the unused half resident. */
    if (plan->count == plan->capacity) {
        plan->capacity = MAX(2 * plan->capacity, 64);
        plan->insertions = xrealloc(plan->insertions, plan->capacity, sizeof insertion);
    }
    plan->insertions[plan->count++] = insertion;
}

void jit_plan_index(struct jit_plan *plan)
{
    for (size_t i = plan->count; i > 0; i--) {
        struct map_slot *slot = map_put(&plan->by_time, plan->insertions[i - 1].time);
        plan->insertions[i - 1].next = slot->number;
        slot->number = i;
    }
}

void jit_plan_write(struct jit_plan *plan, const struct record *sample, struct writer *writer)
{
    struct map_slot *slot = map_find(&plan->by_time, sample->time);
    if (!slot)
        return;
    u64 rank = slot->number >> 32;
    u32 next = (u32)slot->number;
    struct sample_id who = record_who(sample);
    plan->encoded.size = 0;
    for (; next && plan->insertions[next - 1].rank <= rank;
         next = plan->insertions[next - 1].next) {
        const struct insertion *insertion = &plan->insertions[next - 1];
        const struct jit_code *code = insertion->code;
        struct mmap_record mmap = {
            .misc = PERF_RECORD_MISC_USER,
            .pid = insertion->pid,
            .tid = insertion->pid == who.pid ? who.tid : insertion->pid,
            .start = insertion->start,
            .length = insertion->length,
            .pgoff = code ? insertion->offset : 0,
            .id = code ? code->id : (struct build_id){0},
            .prot = PROT_READ | PROT_EXEC,
            .flags = MAP_PRIVATE,
            .path = code ? code->path : "//anon",
        };
        mmap_encode(&plan->encoded, &sample->event->attr, &who, &mmap);
    }
    slot->number = (rank + 1) << 32 | next;
    writer_bytes(writer, plan->encoded.data, plan->encoded.size);
}

void jit_plan_free(struct jit_plan *plan)
{
    if (!plan)
        return;
    free(plan->insertions);
    map_free(&plan->by_time);
    buf_free(&plan->encoded);
    free(plan);
}
