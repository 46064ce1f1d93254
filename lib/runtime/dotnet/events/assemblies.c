/* Looks through the assemblies that a process has loaded for its EventSources. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "os/gate.h"
#include "os/maps.h"
#include "os/procfs.h"
#include "runtime/dotnet/events/providers.h"
#include "runtime/dotnet/nettrace/sources.h"

enum {
    ASSEMBLY_SIZE_MAX = 256 << 20,
    REQUEST_ROOM = 56 * 1024, /* a command holds 64 KiB, with what the user asked for */
    PROVIDER_OVERHEAD = 22,
    LEVEL_VERBOSE = 5,
};

static bool is_own_assembly(const char *path)
{
    const char *leaf = path_leaf(path);
    return ends_with(leaf, ".dll") && !starts_with(leaf, "System.") &&
           !starts_with(leaf, "Microsoft.");
}

static void search_file(pid_t pid, const char *path, struct intern *declared,
                        struct intern *guessed)
{
    struct stat file;
    int fd = gate_open_once(pid, path, &file);
    if (fd < 0)
        return;
    /* Mapped, so that the kernel can take the pages back: a copy of a single-file program would not
     * fit in the room that we share with it. */
    size_t size = (size_t)file.st_size;
    void *image =
        size <= ASSEMBLY_SIZE_MAX ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (image != MAP_FAILED) {
        sources_find(image, size, declared, guessed);
        munmap(image, size);
    }
    close(fd);
}

static void add_names(struct providers *providers, const struct intern *names, size_t *room)
{
    for (u32 i = 0; i < names->count; i++) {
        size_t cost = PROVIDER_OVERHEAD + sizeof(u16) * names->entries[i].size;
        if (cost > *room)
            return;
        *room -= cost;
        providers_add(providers, &(struct provider){(char *)intern_get(names, i), "", UINT64_MAX,
                                                    LEVEL_VERBOSE});
    }
}

void providers_add_sources(struct providers *providers, pid_t pid)
{
    struct proc_maps maps = {0};
    struct intern paths = {0}, declared = {0}, guessed = {0};
    /* A single-file program carries its assemblies itself. */
    char *program = proc_link(pid, "exe");
    if (program)
        intern_string(&paths, program);
    proc_maps(pid, &maps);
    for (size_t i = 0; i < maps.count; i++)
        if (is_own_assembly(maps.items[i].path))
            intern_string(&paths, maps.items[i].path);
    for (u32 i = 0; i < paths.count; i++)
        search_file(pid, intern_get(&paths, i), &declared, &guessed);

    size_t room = REQUEST_ROOM;
    add_names(providers, &declared, &room);
    add_names(providers, &guessed, &room);
    intern_free(&guessed);
    intern_free(&declared);
    intern_free(&paths);
    proc_maps_free(&maps);
    free(program);
}
