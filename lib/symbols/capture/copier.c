#include "symbols/capture/copier.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/keep.h"
#include "symbols/capture/parts.h"
#include "symbols/capture/roots.h"
#include "symbols/store/embed.h"
#include "symbols/store/prune.h"

enum {
    QUEUE_MAX = 512,
    DESCRIPTORS_PER_JOB = 2 + DEBUG_CANDIDATES_MAX,
};

struct job {
    struct symbol_source source;
    int promise;
    bool has_unwind;
};

struct copier {
    struct parts parts;
    bool hurry_unwind;
    bool threaded;
    pthread_t thread;
    size_t capacity;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    struct job queue[QUEUE_MAX];
    size_t taken, added, done;
    bool ending;
};

static void run_job(struct copier *copier, struct job *job)
{
    struct symbol_source *source = &job->source;
    if (source->part == STORE_KALLSYMS) {
        parts_write_kallsyms(&copier->parts, source);
    } else {
        parts_write_symbols(&copier->parts, source);
        if (!job->has_unwind)
            parts_write_unwind(&copier->parts, source);
    }
    if (job->promise >= 0)
        close(job->promise);
    elffile_close(source->file);
    for (size_t i = 0; i < source->candidate_count; i++)
        elffile_close(source->candidates[i]);
}

static void *work(void *argument)
{
    struct copier *copier = argument;
    pthread_mutex_lock(&copier->lock);
    while (copier->taken < copier->added || !copier->ending) {
        if (copier->taken == copier->added) {
            pthread_cond_wait(&copier->changed, &copier->lock);
            continue;
        }
        struct job job = copier->queue[copier->taken++ % QUEUE_MAX];
        pthread_cond_signal(&copier->changed);
        pthread_mutex_unlock(&copier->lock);
        run_job(copier, &job);
        pthread_mutex_lock(&copier->lock);
        copier->done++;
    }
    pthread_mutex_unlock(&copier->lock);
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

struct copier *copier_new(const char *store, u64 size_limit)
{
    struct copier *copier = xcalloc(1, sizeof *copier);
    parts_init(&copier->parts, store, size_limit);
    copier->capacity = queue_capacity();
    pthread_mutex_init(&copier->lock, NULL);
    pthread_cond_init(&copier->changed, NULL);
    /* The demanglers recurse, and musl's default stack is small. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 << 20);
    copier->threaded = pthread_create(&copier->thread, &attributes, work, copier) == 0;
    pthread_attr_destroy(&attributes);
    return copier;
}

void copier_hurry_unwind(struct copier *copier)
{
    copier->hurry_unwind = true;
}

bool copier_has_all(const struct copier *copier, const struct build_id *id)
{
    struct elffile *file = elffile_open(store_peek(copier->parts.store, id, STORE_ELF));
    enum elf_grade grade = file ? elffile_grade(file) : ELF_FOREIGN;
    elffile_close(file);
    return grade == ELF_JIT ||
           (grade == ELF_COMPLETE && store_has(copier->parts.store, id, STORE_UNWIND));
}

void copier_extract(struct copier *copier, int fd)
{
    struct error err;
    parts_keep_failure(&copier->parts, store_extract(copier->parts.store, fd, &err), &err);
}

bool copier_renew(const struct copier *copier, const struct build_id *id)
{
    return !keep_length() || store_renew(copier->parts.store, id);
}

/* What a flight recorder has removed counts against the limit no more. */
static void recount(struct copier *copier)
{
    pthread_mutex_lock(&copier->lock);
    if (copier->parts.limit && keep_length() && copier->done == copier->added)
        copier->parts.size = store_size(copier->parts.store);
    pthread_mutex_unlock(&copier->lock);
}

void copier_add(struct copier *copier, const struct symbol_source *source)
{
    recount(copier);
    if (copier->hurry_unwind && source->file)
        parts_write_unwind(&copier->parts, source);
    struct job job = {*source, store_promise(copier->parts.store, &source->id, source->part),
                      copier->hurry_unwind};
    if (!copier->threaded) {
        run_job(copier, &job);
        return;
    }
    pthread_mutex_lock(&copier->lock);
    while (copier->added - copier->taken == copier->capacity)
        pthread_cond_wait(&copier->changed, &copier->lock);
    copier->queue[copier->added++ % QUEUE_MAX] = job;
    pthread_cond_signal(&copier->changed);
    pthread_mutex_unlock(&copier->lock);
}

int copier_finish(struct copier *copier, struct error *err)
{
    pthread_mutex_lock(&copier->lock);
    copier->ending = true;
    pthread_cond_signal(&copier->changed);
    pthread_mutex_unlock(&copier->lock);
    /* Its thread may be long at the kernel's symbols. Two at work take twice the memory. */
    if (!backlog_is_limited())
        work(copier);
    if (copier->threaded)
        pthread_join(copier->thread, NULL);
    int status = parts_finish(&copier->parts, err);
    free(copier);
    return status;
}
