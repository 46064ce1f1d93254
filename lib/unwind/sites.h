/* What a walk needs to know about a code address, followed through a stream's mappings. */
#pragma once

#include "cfi/row.h"
#include "tasks/tasks.h"

enum site_kind {
    SITE_UNMAPPED,
    SITE_NATIVE,
    SITE_GO,
    SITE_PYTHON, /* the interpreter */
    SITE_JIT,
};

struct site {
    enum site_kind kind;
    const struct cfi_row *row; /* NULL where nothing describes the code */
};

struct sites;

/* `store` is borrowed. */
struct sites *sites_new(const char *store);
void sites_free(struct sites *sites);

/* Takes the records that tasks_apply takes, in time order. */
void sites_apply(struct sites *sites, const struct record *record);

/* Chooses the address space for sites_find: the one that this thread had at its time. */
void sites_enter(struct sites *sites, const struct cfi_arch *arch, const struct sample_id *who);
struct site sites_find(struct sites *sites, u64 address);

/* For a site with no row: one worked out from its instructions, or NULL. With `after_call`,
 * `address` is the return address itself. */
const struct cfi_row *sites_infer(struct sites *sites, u64 address, bool after_call);

/* Whether walks have met binaries, and the store held not one of them. */
bool sites_lack_store(const struct sites *sites);
