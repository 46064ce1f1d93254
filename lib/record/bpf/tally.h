/* Turns what the BPF program gathers into samples of blocked time. */
#pragma once

#include "base/map.h"
#include "record/bpf/program.h"
#include "record/builtin/peek.h"
#include "record/builtin/sampler.h"
#include "record/options.h"

enum {
    TALLY_ID = 1, /* of its event in the stream */
};

struct tally {
    struct program_reader reader; /* for program_load */
    /* Borrowed. The caller sets the first two before the program is read. */
    struct program *program;
    struct sampler *sampler;
    struct buf *out;

    struct perf_event_attr attr;
    bool locks;
    u64 shots;         /* so far */
    bool stopping;     /* every open wait is written, however young */
    struct map open;   /* by thread: the wait that the last listing showed */
    struct map stacks; /* by site */
    u64 listings;
    size_t open_bytes;
    size_t site_count; /* at the last reading */
    struct buf encoded;
    struct peeker *peeker;
    u64 blocked_ns;
    u64 stackless_ns;
};

void tally_init(struct tally *tally, struct buf *out, const struct recorder_options *options);
void tally_free(struct tally *tally);

/* Writes a slice of each wait that is going on. */
int tally_open_waits(struct tally *tally, struct error *err);
/* Writes the sums of short waits. */
void tally_sites(struct tally *tally);
