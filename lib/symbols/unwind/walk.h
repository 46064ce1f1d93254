/* Turns one sample's registers and stack snapshot into its call chain. */
#pragma once

#include "stream/sample.h"
#include "symbols/unwind/sites.h"
#include "symbols/unwind/whole.h"

enum {
    WALK_DEPTH_MAX = 4000
};

struct walk {
    enum walk_end end;
    /* It met an address that no mapping holds, which a record still to come may change. */
    bool met_unmapped;
    u64 serial; /* counts the walks; start it at any value */
    size_t length;
    u64 chain[WALK_DEPTH_MAX + 4]; /* as in a sample: the kernel's frames, then the walked ones */
};

/* A sample with no snapshot keeps its chain, whose links are checked. One that cannot be walked, as
 * of a kernel thread or with a NULL `arch`, keeps it unchecked. */
void walk_sample(struct sites *sites, const struct cfi_arch *arch, u64 register_mask,
                 const struct sample *sample, struct walk *walk);
