#include "keeper.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "elf/write.h"
#include "kernel.h"
#include "roots.h"
#include "store/embed.h"

enum {
    QUEUE_MAX = 512,
    ROOM_FACTOR = 4,
    KALLSYMS_USUAL_SIZE = 4 << 20,
    DESCRIPTORS_PER_JOB = 2 + DEBUG_CANDIDATES_MAX,
};

struct job {
    struct symbol_source source;
    int promise;
};

struct keeper {
    const char *store;
    bool hurry_unwind;
    bool threaded;
    pthread_t thread;
    size_t capacity;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    struct job queue[QUEUE_MAX];
    size_t taken, added;
    bool ending;
    int status;
    struct error failure;
};

static void keep_failure(struct keeper *keeper, int status, const struct error *err)
{
    pthread_mutex_lock(&keeper->lock);
    if (status < 0 && keeper->status == 0) {
        keeper->status = status;
        keeper->failure = *err;
    }
    pthread_mutex_unlock(&keeper->lock);
}

/* The spool shares the disk, and the samples matter more than one binary's names. */
static bool has_room(struct keeper *keeper, u64 size)
{
    struct statvfs disk;
    struct error err;
    if (statvfs(keeper->store, &disk) < 0 || !disk.f_blocks ||
        (u64)disk.f_bavail * disk.f_frsize / ROOM_FACTOR >= size)
        return true;
    keep_failure(keeper, fail(&err, ENOSPC, "the disk of '%s' is nearly full", keeper->store),
                 &err);
    return false;
}

/* What was read from a file while somebody wrote over it must not stand under its old id. */
static void end_part(struct keeper *keeper, const struct symbol_source *source,
                     struct atomic_file *out, int status)
{
    struct error err;
    if (elffile_changed(source->file))
        atomic_abandon(out);
    else
        keep_failure(keeper, store_end(out, status, &err), &err);
}

static bool begin_part(struct keeper *keeper, const struct symbol_source *source,
                       enum store_part part, u64 size, struct atomic_file *out)
{
    struct error err;
    if (!has_room(keeper, size))
        return false;
    int status = store_begin(keeper->store, &source->id, part, out, &err);
    keep_failure(keeper, status, &err);
    return status == 0;
}

static void write_unwind(struct keeper *keeper, const struct symbol_source *source)
{
    struct elf_section frames = {0};
    struct atomic_file out;
    elffile_extent(source->file, ".eh_frame", &frames);
    if (store_has(keeper->store, &source->id, STORE_UNWIND) ||
        !begin_part(keeper, source, STORE_UNWIND, frames.size, &out))
        return;
    struct elffile *debug = debugfile_choose(source, ".debug_frame");
    end_part(keeper, source, &out, elf_write_unwind(out.fd, source->file, debug, &source->id));
}

static void write_symbols(struct keeper *keeper, const struct symbol_source *source)
{
    struct elffile *old = elffile_open(store_peek(keeper->store, &source->id, source->part));
    enum elf_grade grade = old ? elffile_grade(old) : ELF_FOREIGN;
    size_t old_count = old ? elffile_symbol_count(old) : 0;
    elffile_close(old);
    if (grade == ELF_COMPLETE)
        return;

    struct symtab table = {0};
    struct elffile *debug = debugfile_choose(source, ".symtab");
    bool full = debug && elffile_symbols(debug, &table);
    full |= elffile_symbols(source->file, &table);
    if (source->part == STORE_VDSO)
        elffile_follow_jumps(source->file, &table);
    symtab_finish(&table);

    struct atomic_file out;
    if ((grade == ELF_FOREIGN || full || table.count > old_count) && !elffile_changed(debug) &&
        begin_part(keeper, source, source->part, table.names.size, &out))
        end_part(keeper, source, &out,
                 elf_write_symbols(out.fd, elffile_layout(source->file), &source->id, &table,
                                   full ? ELF_COMPLETE : ELF_PARTIAL));
    symtab_free(&table);
}

static void run_job(struct keeper *keeper, struct job *job)
{
    struct symbol_source *source = &job->source;
    if (source->part == STORE_KALLSYMS) {
        struct error err;
        if (has_room(keeper, KALLSYMS_USUAL_SIZE))
            keep_failure(keeper, kernel_keep_symbols(keeper->store, &source->id, &err), &err);
    } else {
        write_unwind(keeper, source);
        write_symbols(keeper, source);
    }
    if (job->promise >= 0)
        close(job->promise);
    elffile_close(source->file);
    for (size_t i = 0; i < source->candidate_count; i++)
        elffile_close(source->candidates[i]);
}

static void *work(void *argument)
{
    struct keeper *keeper = argument;
    pthread_mutex_lock(&keeper->lock);
    while (keeper->taken < keeper->added || !keeper->ending) {
        if (keeper->taken == keeper->added) {
            pthread_cond_wait(&keeper->changed, &keeper->lock);
            continue;
        }
        struct job job = keeper->queue[keeper->taken++ % QUEUE_MAX];
        pthread_cond_signal(&keeper->changed);
        pthread_mutex_unlock(&keeper->lock);
        run_job(keeper, &job);
        pthread_mutex_lock(&keeper->lock);
    }
    pthread_mutex_unlock(&keeper->lock);
    return NULL;
}

/* Each waiting job holds its files open. */
static size_t queue_capacity(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    getrlimit(RLIMIT_NOFILE, &files);
    rlim_t spare = files.rlim_cur - MIN(files.rlim_cur, (rlim_t)3 * ROOTS_MAX);
    return MAX(1, MIN(QUEUE_MAX, spare / DESCRIPTORS_PER_JOB));
}

struct keeper *keeper_new(const char *store)
{
    struct keeper *keeper = xcalloc(1, sizeof *keeper);
    keeper->store = store;
    keeper->capacity = queue_capacity();
    pthread_mutex_init(&keeper->lock, NULL);
    pthread_cond_init(&keeper->changed, NULL);
    /* The demanglers recurse, and musl's default stack is small. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 << 20);
    keeper->threaded = pthread_create(&keeper->thread, &attributes, work, keeper) == 0;
    pthread_attr_destroy(&attributes);
    return keeper;
}

void keeper_hurry_unwind(struct keeper *keeper)
{
    keeper->hurry_unwind = true;
}

bool keeper_has_all(const struct keeper *keeper, const struct build_id *id)
{
    struct elffile *file = elffile_open(store_peek(keeper->store, id, STORE_ELF));
    enum elf_grade grade = file ? elffile_grade(file) : ELF_FOREIGN;
    elffile_close(file);
    return grade == ELF_JIT ||
           (grade == ELF_COMPLETE && store_has(keeper->store, id, STORE_UNWIND));
}

void keeper_extract(struct keeper *keeper, int fd)
{
    struct error err;
    keep_failure(keeper, store_extract(keeper->store, fd, &err), &err);
}

void keeper_add(struct keeper *keeper, const struct symbol_source *source)
{
    if (keeper->hurry_unwind && source->file)
        write_unwind(keeper, source);
    struct job job = {*source, store_promise(keeper->store, &source->id, source->part)};
    if (!keeper->threaded) {
        run_job(keeper, &job);
        return;
    }
    pthread_mutex_lock(&keeper->lock);
    while (keeper->added - keeper->taken == keeper->capacity)
        pthread_cond_wait(&keeper->changed, &keeper->lock);
    keeper->queue[keeper->added++ % QUEUE_MAX] = job;
    pthread_cond_signal(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
}

int keeper_finish(struct keeper *keeper, struct error *err)
{
    pthread_mutex_lock(&keeper->lock);
    keeper->ending = true;
    pthread_cond_signal(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
    if (keeper->threaded)
        pthread_join(keeper->thread, NULL);
    int status = keeper->status;
    *err = keeper->failure;
    free(keeper);
    return status;
}
