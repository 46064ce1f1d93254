/* The names of precompiled methods, as perfcollect packs them. crossgen writes NAME.ni.{GUID}.map
 * for each assembly, a perf map whose addresses count from the assembly's start, and the runtime
 * lists what it loaded in perfinfo-PID.map: "ImageLoad;PATH;{GUID};BASE;". */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "runtime/dotnet/dotnet.h"
#include "runtime/jitlog/jitlog.h"
#include "symbols/elf/symtab.h"

enum {
    PERFINFO_SIZE_MAX = 16 << 20
};

struct load {
    u32 map; /* an id in `map_names` */
    u64 base;
    bool is_ambiguous; /* one path held several assemblies */
};

struct method_map {
    bool is_read;
    struct symtab methods;
};

struct side_maps {
    char *folder;
    struct intern load_keys; /* "PID;PATH", and ";PATH" for any process */
    struct load *loads;
    size_t load_capacity;
    struct intern map_names;
    struct method_map *maps;
    size_t map_capacity;
    struct buf key;
};

static void add_load(struct side_maps *maps, const char *pid, const char *path, struct load load)
{
    char *key = xformat("%s;%s", pid, path);
    u32 known = maps->load_keys.count, id = intern_string(&maps->load_keys, key);
    GROW(maps->loads, maps->load_capacity, (size_t)id + 1);
    if (id == known)
        maps->loads[id] = load;
    maps->loads[id].is_ambiguous |= maps->loads[id].map != load.map;
    free(key);
}

static void take_line(struct side_maps *maps, const char *pid, char *line)
{
    const char *command = strsep(&line, ";"), *path = strsep(&line, ";");
    const char *guid = strsep(&line, ";\r");
    if (!guid || strcmp(command, "ImageLoad") != 0 || strchr(guid, '/'))
        return;
    path += strspn(path, " ");
    const char *leaf = path_leaf(path), *dot = strrchr(leaf, '.');
    size_t stem = ends_with(leaf, ".ni.dll") ? strlen(leaf) - strlen(".ni.dll")
                  : dot                      ? (size_t)(dot - leaf)
                                             : strlen(leaf);
    char *name = xformat("%.*s.ni.%s.map", (int)stem, leaf, guid);
    u32 map = intern_string(&maps->map_names, name);
    GROW(maps->maps, maps->map_capacity, (size_t)map + 1);
    add_load(maps, pid, path, (struct load){map, line ? strtoull(line, NULL, 16) : 0, false});
    add_load(maps, "", path, (struct load){.map = map});
    free(name);
}

static void read_perfinfo(struct side_maps *maps, const char *name)
{
    const char *digits = name + strlen("perfinfo-");
    char *path = xformat("%s/%s", maps->folder, name);
    char *pid = xstrndup(digits, strcspn(digits, "."));
    struct buf text = {0};
    if (read_file(path, PERFINFO_SIZE_MAX, &text) >= 0)
        for (char *rest = buf_cstr(&text), *line; (line = strsep(&rest, "\n"));)
            take_line(maps, pid, line);
    buf_free(&text);
    free(pid);
    free(path);
}

static void close_maps(struct side_maps *maps)
{
    for (u32 i = 0; i < maps->map_names.count; i++)
        symtab_free(&maps->maps[i].methods);
    intern_free(&maps->load_keys);
    intern_free(&maps->map_names);
    buf_free(&maps->key);
    free(maps->loads);
    free(maps->maps);
    free(maps->folder);
    free(maps);
}

static struct side_maps *open_maps(const char *folder)
{
    struct side_maps *maps = xcalloc(1, sizeof *maps);
    maps->folder = xstrdup(folder);
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (starts_with(entry->d_name, "perfinfo-") && ends_with(entry->d_name, ".map"))
            read_perfinfo(maps, entry->d_name);
    if (entries)
        closedir(entries);
    if (maps->load_keys.count)
        return maps;
    close_maps(maps);
    return NULL;
}

static const struct symtab *methods_of(struct side_maps *maps, u32 id)
{
    struct method_map *map = &maps->maps[id];
    if (map->is_read)
        return &map->methods;
    map->is_read = true;
    char *path = xformat("%s/%s", maps->folder, intern_get(&maps->map_names, id));
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0) {
        struct jitlog *log = jitlog_from_fd(fd, path);
        struct jit_entry entry;
        struct error err;
        jitlog_set_complete(log);
        for (int status; (status = jitlog_next(log, &entry, &err)) > JITLOG_END;)
            if (status == JITLOG_ENTRY && entry.name && entry.size)
                symtab_add(&map->methods, entry.start, entry.size, entry.name, strlen(entry.name));
        jitlog_close(log);
    }
    symtab_finish(&map->methods);
    free(path);
    return &map->methods;
}

/* A process in a container has another pid in the text than in its own files. */
static const struct load *find_load(struct side_maps *maps, s32 pid, const char *module)
{
    maps->key.size = 0;
    buf_printf(&maps->key, "%d;%s", pid, module);
    const char *own = buf_cstr(&maps->key), *any = strchr(own, ';');
    u32 id = intern_find(&maps->load_keys, own, strlen(own));
    id = id == INTERN_NONE ? intern_find(&maps->load_keys, any, strlen(any)) : id;
    return id == INTERN_NONE || maps->loads[id].is_ambiguous ? NULL : &maps->loads[id];
}

/* Older versions of perf print an address in the process, and newer ones an offset. */
static const char *find_name(struct side_maps *maps, s32 pid, const char *module, u64 address)
{
    const struct load *load = find_load(maps, pid, module);
    if (!load)
        return NULL;
    const struct symtab *methods = methods_of(maps, load->map);
    const struct symtab_entry *entry =
        symtab_find(methods, address >= load->base ? address - load->base : address);
    return entry ? symtab_name(methods, entry) : NULL;
}

const struct runtime_side_maps dotnet_crossgen_maps = {open_maps, find_name, close_maps};
