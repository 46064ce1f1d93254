#include "unwind/sites.h"

#include <stdlib.h>

#include "jitlog/runtime.h"
#include "unwind/binaries.h"
#include "unwind/jitframes.h"

enum {
    CACHE_BITS = 13
};

struct cached_site {
    u64 address;
    u64 space;
    struct site site;
};

struct sites {
    struct tasks *tasks;
    struct binaries binaries;
    struct jit_frames jit;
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
    return sites;
}

void sites_free(struct sites *sites)
{
    jit_frames_free(&sites->jit);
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
    if (after == before)
        return;
    after->user = before;
    jit_frames_forget(&sites->jit, pid);
}

void sites_apply(struct sites *sites, const struct record *record)
{
    struct mmap_record mmap;
    struct comm_record comm;
    struct task_record task;
    if (comm_parse(record, &comm) && comm.exec) {
        apply_exec(sites, record, comm.pid);
        return;
    }
    if (mmap_parse(record, &mmap)) {
        if (record->misc & PERF_RECORD_MISC_MMAP_DATA)
            return; /* a return address must point into code */
        jit_frames_mapped(&sites->jit, &mmap);
    } else if (record->type == PERF_RECORD_EXIT && task_parse(record, &task) &&
               task.pid == task.tid) {
        jit_frames_retire(&sites->jit, task.pid);
    }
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
    if (image->kind == IMAGE_ANONYMOUS)
        return (struct site){.kind = SITE_JIT};

    struct site site = {.kind = SITE_NATIVE};
    struct cfi_table *table = table_of(sites, mapping, &address);
    if (!table)
        return site;
    const struct cfi_row *row = cfi_row_at(table, address);
    site.row = row->kind == CFI_MISSING ? NULL : row;
    if (cfi_is_go(table) && (!site.row || row->go))
        site.kind = SITE_GO;
    else if (jit_runtime_of_file(image->path) == JIT_PYTHON)
        site.kind = SITE_PYTHON;
    return site;
}

struct site sites_find(struct sites *sites, u64 address)
{
    u64 hash = (address ^ sites->space) * 0x9e3779b97f4a7c15ULL;
    struct cached_site *cached = &sites->cache[hash >> (64 - CACHE_BITS)];
    if (cached->address != address || cached->space != sites->space) {
        struct site site = look_up(sites, address);
        if (site.kind == SITE_UNMAPPED)
            return site;
        *cached = (struct cached_site){address, sites->space, site};
    }
    struct site site = cached->site;
    if (site.kind == SITE_JIT)
        site.row =
            jit_frames_row(&sites->jit, sites->arch, sites->process->pid, sites->time, address);
    return site;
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
