#include "symbols/unwind/sites.h"

#include <stdlib.h>

#include "base/keep.h"
#include "stream/sideband.h"
#include "symbols/unwind/binaries.h"
#include "symbols/unwind/hook.h"

enum {
    CACHE_BITS = 12,
    BINARIES_MANY = 48,
};

#define REOPEN_PAUSE (10 * NS_PER_SECOND)

struct cached_site {
    u64 address;
    u64 space;
    struct site site;
};

struct sites {
    struct tasks *tasks;
    struct binaries binaries;
    struct open_hook *hooks;
    size_t hook_count;
    u64 reopened_at;
    bool met_file;
    bool found_file;
    /* Set by sites_enter: */
    const struct cfi_arch *arch;
    const struct process *process;
    u64 space; /* the process and the generation of its mappings; never 0 */
    u64 time;
    struct cached_site cache[1 << CACHE_BITS];
};

struct sites *sites_new(const char *store)
{
    struct sites *sites = xcalloc(1, sizeof *sites);
    sites->tasks = tasks_new();
    sites->binaries = (struct binaries){.store = store, .part = STORE_UNWIND};
    sites->hooks = xcalloc(1, sizeof *sites->hooks);
    return sites;
}

void sites_add_hook(struct sites *sites, const struct walk_hook *hook, struct walk_host *host)
{
    sites->hooks = xrealloc(sites->hooks, sites->hook_count + 2, sizeof *sites->hooks);
    sites->hooks[sites->hook_count++] =
        (struct open_hook){hook, hook->open ? hook->open(host, sites->binaries.store) : NULL};
    sites->hooks[sites->hook_count] = (struct open_hook){0};
}

const struct open_hook *sites_hooks(const struct sites *sites)
{
    return sites->hooks;
}

void sites_free(struct sites *sites)
{
    for (const struct open_hook *open = sites->hooks; open->hook; open++)
        if (open->hook->close)
            open->hook->close(open->state);
    free(sites->hooks);
    binaries_free(&sites->binaries);
    tasks_free(sites->tasks);
    free(sites);
}

/* Samples may arrive after the exec that ended their process, so its successor points back. */
static void apply_exec(struct sites *sites, const struct record *record, s32 pid)
{
    struct process *before = tasks_thread(sites->tasks, pid, pid)->process;
    tasks_apply(sites->tasks, record);
    struct process *after = tasks_thread(sites->tasks, pid, pid)->process;
    if (after != before)
        after->user = before;
}

static void forget_ended(struct sites *sites)
{
    for (size_t i = 0; i < tasks_process_count(sites->tasks); i++) {
        struct process *process = tasks_process_at(sites->tasks, i);
        const struct process *before = process->user;
        if (before && before->is_obsolete)
            process->user = NULL;
    }
    if (!tasks_sweep(sites->tasks))
        return;
    for (const struct open_hook *open = sites->hooks; open->hook; open++)
        if (open->hook->forget)
            open->hook->forget(open->state);
}

/* A flight recorder meets new ones for days. Those that are still in use are opened again. */
static void close_binaries(struct sites *sites)
{
    binaries_free(&sites->binaries);
    sites->binaries = (struct binaries){.store = sites->binaries.store, .part = STORE_UNWIND};
    memset(sites->cache, 0, sizeof sites->cache);
    sites->reopened_at = monotonic_ns();
}

void sites_apply(struct sites *sites, const struct record *record)
{
    struct mmap_record mmap;
    struct comm_record comm;
    if (tasks_sweep_is_due(sites->tasks))
        forget_ended(sites);
    if (sites->binaries.ids.count > BINARIES_MANY && keep_length() &&
        monotonic_ns() > sites->reopened_at + REOPEN_PAUSE)
        close_binaries(sites);
    for (const struct open_hook *open = sites->hooks; open->hook; open++)
        if (open->hook->record && record->type != RECORD_BUILD_ID)
            open->hook->record(open->state, record);
    if (comm_parse(record, &comm) && comm.exec) {
        apply_exec(sites, record, comm.pid);
        return;
    }
    /* A return address must point into code. */
    if (mmap_parse(record, &mmap) && record->misc & PERF_RECORD_MISC_MMAP_DATA)
        return;
    tasks_apply(sites->tasks, record);
}

void sites_enter(struct sites *sites, const struct cfi_arch *arch, const struct sample_id *who)
{
    const struct process *process = tasks_thread(sites->tasks, who->pid, who->tid)->process;
    while (who->time < process->start_time && process->user)
        process = process->user;
    sites->arch = arch;
    sites->process = process;
    sites->space = ((u64)process->index + 1) << 32 | process->generation;
    sites->time = who->time;
}

const struct process *sites_process(const struct sites *sites)
{
    return sites->process;
}

/* Turns `address` into the one that the binary was linked for. NULL if we lack that binary. */
static struct cfi_table *table_of(struct sites *sites, const struct interval *mapping, u64 *address)
{
    struct binary *binary = binaries_find(&sites->binaries, mapping->value);
    sites->met_file = true;
    sites->found_file |= binary != NULL;
    bool usable =
        binary && cfi_table_arch(binary->table) == sites->arch &&
        cfi_address_of(binary->table, *address - mapping->start + mapping->offset, address);
    return usable ? binary->table : NULL;
}

static struct site look_up(struct sites *sites, u64 address)
{
    const struct interval *mapping = ivmap_find(&sites->process->mappings, address);
    if (!mapping)
        return (struct site){.kind = SITE_UNMAPPED};
    const struct image *image = mapping->value;
    struct site site = {.kind = image->kind == IMAGE_ANONYMOUS ? SITE_JIT : SITE_NATIVE,
                        .image = image,
                        .offset = address - mapping->start + mapping->offset};
    if (site.kind == SITE_JIT)
        return site;
    struct cfi_table *table = table_of(sites, mapping, &address);
    if (!table)
        return site;
    const struct cfi_row *row = cfi_row_at(table, address);
    site.linked = address;
    site.row = row->kind == CFI_MISSING ? NULL : row;
    return site;
}

struct site sites_find(struct sites *sites, u64 address)
{
    u64 hash = (address ^ sites->space) * GOLDEN_RATIO;
    struct cached_site *cached = &sites->cache[hash >> (64 - CACHE_BITS)];
    if (cached->address != address || cached->space != sites->space) {
        struct site site = look_up(sites, address);
        if (site.kind == SITE_UNMAPPED)
            return site;
        *cached = (struct cached_site){address, sites->space, site};
    }
    return cached->site;
}

const struct cfi_row *sites_infer(struct sites *sites, u64 address, bool after_call)
{
    const struct interval *mapping = ivmap_find(&sites->process->mappings, address);
    struct cfi_table *table = mapping ? table_of(sites, mapping, &address) : NULL;
    const struct cfi_row *row = table ? cfi_row_from_code(table, address, after_call) : NULL;
    return row && row->kind == CFI_CALL ? row : NULL;
}

bool sites_lack_store(const struct sites *sites)
{
    return sites->met_file && !sites->found_file;
}
