/* Takes sample records apart and puts them together, for every sample_type. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"
#include "stream/record.h"

struct bytes {
    const u8 *data;
    size_t size;
};

/* Pointers borrow from the record, and may be unaligned: read the arrays with u64_at. */
struct sample {
    u16 misc;
    struct sample_id who;
    u64 ip;
    u64 addr;
    u64 period;        /* the event's fixed period, or 1, where samples carry none */
    struct bytes read; /* whole fields that we only pass on */
    const void *chain; /* leaf first, with PERF_CONTEXT_ markers */
    size_t chain_length;
    struct bytes raw; /* without its size */
    struct bytes branches;
    u64 regs_abi;       /* PERF_SAMPLE_REGS_ABI_NONE when there are no user registers */
    const void *regs;   /* one per bit of attr.sample_regs_user */
    struct bytes stack; /* the valid part of the user stack snapshot */
    struct bytes tail;  /* every field after the snapshot */
};

/* False if the record is shorter than its fields. */
bool sample_parse(const struct record *record, struct sample *sample);

/* Appends a record with the fields that `attr` asks for. False, with nothing appended, if it
 * would not fit a record. */
bool sample_encode(struct buf *out, const struct perf_event_attr *attr,
                   const struct sample *sample);

/* Walks a sample's frames from the leaf, or gives its ip where it has no chain. */
struct frames {
    const struct sample *sample;
    size_t next;
    size_t given;
    u64 context;
    /* The current frame: */
    u64 address;
    bool kernel;
    bool guest;     /* of a virtual machine or hypervisor: no mapping of ours describes it */
    bool is_return; /* a return address: look up address - 1 */
};

static inline struct frames frames_of(const struct sample *sample)
{
    u64 mode = sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    u64 context = mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL
                  : mode > PERF_RECORD_MISC_USER  ? PERF_CONTEXT_GUEST
                                                  : PERF_CONTEXT_USER;
    return (struct frames){.sample = sample, .context = context};
}

static inline bool frames_next(struct frames *frames)
{
    const struct sample *sample = frames->sample;
    frames->is_return = frames->given > 0;
    for (;;) {
        if (frames->next >= sample->chain_length) {
            if (frames->given)
                return false;
            frames->address = sample->ip;
            frames->context = frames_of(sample).context;
            break;
        }
        frames->address = u64_at(sample->chain, frames->next++);
        if (frames->address < PERF_CONTEXT_MAX)
            break;
        frames->context = frames->address;
        frames->is_return = false;
    }
    frames->kernel = frames->context == PERF_CONTEXT_KERNEL;
    frames->guest = !frames->kernel && frames->context != PERF_CONTEXT_USER;
    frames->given++;
    return true;
}
