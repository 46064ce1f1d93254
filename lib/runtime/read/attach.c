#include "runtime/read/attach.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/gate.h"
#include "runtime/runtime.h"

struct live_reading {
    struct reading reading;
    int fd;
};

static int fetch_live(void *source, u64 address, void *out, size_t size)
{
    const struct live_reading *live = source;
    if (gate_memory_read_all(live->fd, address, out, size))
        return 0;
    return gate_memory_is_gone(live->fd) ? -ESRCH : -EFAULT;
}

struct reading *reading_open(pid_t pid)
{
    int fd = gate_memory_open(pid);
    if (fd < 0)
        return NULL;
    struct live_reading *live = xcalloc(1, sizeof *live);
    live->fd = fd;
    live->reading.memory.fetch = fetch_live;
    live->reading.memory.source = live;
    return &live->reading;
}

void reading_close(struct reading *reading)
{
    if (!reading)
        return;
    struct live_reading *live = reading->memory.source;
    reading_forget_all(reading);
    free(reading->state);
    close(live->fd);
    free(live);
}

static bool open_exports(struct reading *reading, const struct proc_maps *maps,
                         const struct proc_mapping *mapping)
{
    memory_refresh(&reading->memory);
    /* The file's start lies below, unless this is a second mapping of some of its code. */
    for (size_t back = 0, from = (size_t)(mapping - maps->items); back < maps->count; back++) {
        const struct proc_mapping *first = &maps->items[back <= from ? from - back : back];
        if (first->inode == mapping->inode && first->major == mapping->major &&
            first->minor == mapping->minor && !first->offset)
            return exports_open(&reading->exports, &reading->memory, first->start);
    }
    return false;
}

static bool holds_runtime(struct reading *reading, const struct runtime *runtime)
{
    for (const char *const *name = runtime->exports; runtime->reader && name && *name; name++)
        if (reading_symbol(reading, *name))
            return true;
    return false;
}

int reading_examine(struct reading *reading, const struct proc_maps *maps,
                    const struct proc_mapping *mapping, struct known_binary *binary)
{
    if (open_exports(reading, maps, mapping)) {
        RUNTIME_EACH(runtime)
        if (!binary->runtime && holds_runtime(reading, runtime))
            binary->runtime = runtime;
    }
    binary->examined = binary->runtime || !reading->memory.bad;
    return binary->examined ? 0 : -EAGAIN;
}

int reading_attach(struct reading *reading, const struct proc_maps *maps,
                   const struct proc_mapping *mapping, struct known_binary *binary,
                   struct error *err)
{
    const struct runtime_reader *reader = binary->runtime->reader;
    if (!open_exports(reading, maps, mapping))
        return fail(err, EAGAIN, "its binary is not loaded yet");
    void *layout = binary->layout, *state = NULL;
    reading->runtime = binary->runtime;
    reading->time = monotonic_ns();
    int status = layout ? 0 : reader->learn(reading, &layout, err);
    if (status == 0) {
        reading->layout = layout;
        memory_refresh(&reading->memory);
        status = reader->attach(reading, &state, err);
    }
    if (status == 0) {
        binary->layout = layout;
        reading->state = state;
        return 0;
    }
    /* A layout is shared only once it has held for a process. */
    if (layout != binary->layout)
        free(layout);
    free(state);
    reading_forget_all(reading);
    reading->layout = reading->state = NULL;
    reading->runtime = NULL;
    return reading->memory.gone ? fail(err, ESRCH, "it has ended") : status;
}

int reading_probe(pid_t pid, struct error *err)
{
    struct reading *reading = reading_open(pid);
    if (!reading)
        return fail_errno(err, "cannot read the memory of process %d", pid);
    struct proc_maps maps = {0};
    struct known_binary binary = {0};
    int status = fail(err, ENOENT, "process %d holds no runtime that can be read", pid);
    proc_maps(pid, &maps);
    for (size_t i = 0; i < maps.count && !binary.runtime; i++) {
        const struct proc_mapping *mapping = &maps.items[i];
        if (mapping->inode && mapping->prot & PROT_EXEC)
            reading_examine(reading, &maps, mapping, &binary);
        if (binary.runtime)
            status = reading_attach(reading, &maps, mapping, &binary, err);
    }
    reading_close(reading);
    free(binary.layout);
    proc_maps_free(&maps);
    return status;
}
