/* Turns one sample's registers and stack snapshot into its call chain. */
#pragma once

#include "perfio/sample.h"
#include "unwind/sites.h"
#include "unwind/whole.h"

enum {
    WALK_DEPTH_MAX = 4000
};

struct walk {
    enum walk_end end;
    /* It met an address that no mapping holds, which a record still to come may change. */
    bool met_unmapped;
    size_t length;
    u64 chain[WALK_DEPTH_MAX + 4]; /* as in a sample: the kernel's frames, then the walked ones */
};

/* A sample that cannot be walked, as of a kernel thread or with a NULL `arch`, keeps its chain. */
void walk_sample(struct sites *sites, const struct cfi_arch *arch, u64 register_mask,
                 const struct sample *sample, struct walk *walk);
