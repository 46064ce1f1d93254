#include "runtime/script/copier.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "os/gate.h"
#include "runtime/read/attach.h"
#include "runtime/runtime.h"
#include "runtime/script/follow.h"
#include "runtime/script/interpreter.h"

enum {
    SEARCH_PAUSE = 20, /* as a multiple of what a search costs */
    PROCESSES_MAX = 8192,
    BINARIES_MAX = 4096,
    PTHREAD_SIZE = 4096,
};

#define RETRY_PATIENCE (2 * NS_PER_SECOND) /* for a failure that may be due to starting up */

struct candidate {
    struct script_table *table; /* NULL until one is found */
    bool searched;
    u64 first_try;
    u64 next_try;
};

struct script_copier {
    struct map processes; /* by pid */
    struct map binaries;  /* by device and inode */
    struct memory memory;
    int fd;
};

static int fetch(void *source, u64 address, void *out, size_t size)
{
    const struct script_copier *copier = source;
    return gate_memory_read_all(copier->fd, address, out, size) ? 0 : -EFAULT;
}

struct script_copier *script_copier_new(void)
{
    struct script_copier *copier = xcalloc(1, sizeof *copier);
    copier->memory.fetch = fetch;
    copier->memory.source = copier;
    return copier;
}

static void free_candidate(struct candidate *candidate)
{
    if (candidate)
        free(candidate->table);
    free(candidate);
}

static void forget_all(struct script_copier *copier)
{
    MAP_EACH(slot, &copier->processes)
    free_candidate(slot->pointer);
    MAP_EACH(slot, &copier->binaries)
    {
        free(((struct known_binary *)slot->pointer)->layout);
        free(slot->pointer);
    }
    map_free(&copier->processes);
    map_free(&copier->binaries);
}

void script_copier_free(struct script_copier *copier)
{
    if (copier)
        forget_all(copier);
    free(copier);
}

void script_copier_forget(struct script_copier *copier, pid_t pid)
{
    free_candidate(map_get(&copier->processes, (u32)pid));
    map_remove(&copier->processes, (u32)pid);
}

bool script_copier_is_searching(const struct script_copier *copier, pid_t pid)
{
    const struct candidate *candidate = map_get(&copier->processes, (u32)pid);
    return candidate && !candidate->table && !candidate->searched;
}

void script_copier_remapped(struct script_copier *copier, pid_t pid)
{
    struct candidate *candidate = map_get(&copier->processes, (u32)pid);
    if (candidate) {
        candidate->searched = false;
        candidate->first_try = 0;
    }
}

/* An inode may be reused, so the mapping's shape is part of the key. */
static struct known_binary *binary_of(struct script_copier *copier,
                                      const struct proc_mapping *mapping)
{
    u64 key = mapping->inode ^ (u64)mapping->major << 56 ^ (u64)mapping->minor << 44 ^
              (mapping->end - mapping->start + mapping->offset) * GOLDEN_RATIO;
    struct map_slot *slot = map_put(&copier->binaries, key);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct known_binary));
    return slot->pointer;
}

static bool is_interpreter(const struct known_binary *binary)
{
    return binary->runtime && binary->runtime->reader->interpreter;
}

/* Returns 0 if there is a table now or nothing to find, or else a negative errno. */
static int search(struct script_copier *copier, pid_t pid, struct candidate *candidate)
{
    struct proc_maps maps = {0};
    struct reading *reading = NULL;
    int status = proc_maps(pid, &maps);
    for (size_t i = 0; i < maps.count && !candidate->table; i++) {
        const struct proc_mapping *mapping = &maps.items[i];
        if (!mapping->inode || !(mapping->prot & PROT_EXEC) || mapping->shared)
            continue;
        struct known_binary *binary = binary_of(copier, mapping);
        if (binary->examined && !is_interpreter(binary))
            continue;
        if (!reading && !(reading = reading_open(pid)))
            break;
        if (!binary->examined && reading_examine(reading, &maps, mapping, binary) < 0)
            status = status ? status : -EIO;
        struct error err;
        if (!is_interpreter(binary) ||
            (status = reading_attach(reading, &maps, mapping, binary, &err)) < 0)
            continue;
        candidate->table = xcalloc(1, sizeof *candidate->table);
        binary->runtime->reader->interpreter->describe(reading, candidate->table);
        candidate->table->runtime = runtime_number(binary->runtime);
    }
    reading_close(reading);
    proc_maps_free(&maps);
    return status;
}

const struct script_table *script_copier_table(struct script_copier *copier, pid_t pid)
{
    if (copier->processes.count > PROCESSES_MAX || copier->binaries.count > BINARIES_MAX)
        forget_all(copier);
    struct map_slot *slot = map_put(&copier->processes, (u32)pid);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct candidate));
    struct candidate *candidate = slot->pointer;
    u64 now;
    if (candidate->table || candidate->searched || (now = monotonic_ns()) < candidate->next_try)
        return candidate->table;

    struct timespec before, after;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before);
    int status = search(copier, pid, candidate);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &after);
    candidate->first_try = candidate->first_try ? candidate->first_try : now;
    u64 waited = now - candidate->first_try;
    candidate->searched = status == 0 || (status != -EAGAIN && waited > RETRY_PATIENCE);
    candidate->next_try =
        now + MAX((ns_of(after) - ns_of(before)) * SEARCH_PAUSE, MIN(waited / 8, NS_PER_SECOND));
    return candidate->table;
}

/* On x86-64 the thread pointer points at itself, and the word after it does not, as that of an
 * empty list would. Elsewhere any address in the descriptor serves to find the thread in a list. */
static u64 thread_pointer_near(struct memory *memory, u64 inside)
{
#ifdef __x86_64__
    for (u64 at = inside & ~7ULL; inside - at < PTHREAD_SIZE; at -= 8)
        if (memory_u64(memory, at) == at && memory_u64(memory, at + 8) > PTHREAD_SIZE &&
            memory_u64(memory, at + 8) != at)
            return at;
    return 0;
#else
    (void)memory;
    return inside;
#endif
}

/* Only a stop shows the register. But glibc tells the kernel of a list in each thread's descriptor,
 * and any libc puts a later thread's descriptor at the top of its stack. */
static u64 find_thread_pointer(struct memory *memory, const struct script_table *table,
                               const struct script_thread *thread)
{
    u64 list = 0, found = 0;
    size_t size;
    if (syscall(SYS_get_robust_list, thread->tid, &list, &size) == 0 && list)
        found = thread_pointer_near(memory, list - 8);
    if (found)
        return found;
    if (thread->tid != thread->pid)
        return thread->stack_end ? thread_pointer_near(memory, thread->stack_end - 8) : 0;
    return table->search == SCRIPT_LISTS ? script_oldest_key(memory, table) : 0;
}

struct bytes script_copier_take(struct script_copier *copier, const struct script_thread *thread)
{
    const struct script_table *table = script_copier_table(copier, thread->pid);
    if (!table)
        return (struct bytes){0};
    struct memory *memory = &copier->memory;
    copier->fd = thread->memory;
    memory_refresh(memory);
    if (!script_table_holds(memory, table)) {
        script_copier_forget(copier, thread->pid);
        return (struct bytes){0};
    }
    u64 pointer = thread->thread_pointer;
    if (!pointer && table->search != SCRIPT_GLOBAL &&
        !(pointer = find_thread_pointer(memory, table, thread)))
        return (struct bytes){0};
    return script_follow(memory, table, pointer);
}
