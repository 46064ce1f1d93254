/* What a walk needs to know about a code address, followed through a stream's mappings. */
#pragma once

#include "stream/tasks.h"
#include "symbols/cfi/row.h"

enum site_kind {
    SITE_UNMAPPED,
    SITE_NATIVE,
    SITE_JIT,
};

struct site {
    enum site_kind kind;
    const struct cfi_row *row; /* NULL where nothing describes the code */
    const struct image *image; /* NULL where nothing is mapped */
    u64 offset;                /* in the image's file */
    u64 linked; /* the address that it was linked for; 0 if the store lacks the binary */
};

struct sites;

/* `store` is borrowed. */
struct sites *sites_new(const char *store);
void sites_free(struct sites *sites);

/* Takes the records that tasks_apply takes, in time order. */
void sites_apply(struct sites *sites, const struct record *record);

/* Chooses the address space for sites_find: the one that this thread had at its time. */
void sites_enter(struct sites *sites, const struct cfi_arch *arch, const struct sample_id *who);
const struct process *sites_process(const struct sites *sites);
struct site sites_find(struct sites *sites, u64 address);

/* For a site with no row: one worked out from its instructions, or NULL. With `after_call`,
 * `address` is the return address itself. */
const struct cfi_row *sites_infer(struct sites *sites, u64 address, bool after_call);

struct open_hook {
    const struct walk_hook *hook;
    void *state;
};

/* Those that sites_add_hook added, and then one whose `hook` is NULL. */
const struct open_hook *sites_hooks(const struct sites *sites);

/* Whether walks have met binaries, and the store held not one of them. */
bool sites_lack_store(const struct sites *sites);
