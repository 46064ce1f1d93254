#include "report/import/modules.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/text.h"
#include "report/import/tidy.h"
#include "runtime/runtime.h"
#include "stream/sideband.h"
#include "symbols/elf/write.h"
#include "symbols/store/store.h"

enum {
    RANGE_BITS = 18, /* the first range of a slot is for code with no name */
    SLOT_BITS = RANGE_BITS + 24,
    MODULE_PATH_MAX = 4096,
};

#define RANGE_SIZE (1ULL << RANGE_BITS)
#define KERNEL_BASE (1ULL << 63)
#define KERNEL_ADDRESSES_FROM 0xffff000000000000ULL

enum module_kind {
    MODULE_FILE = 'f',
    MODULE_KERNEL = 'k',
    MODULE_JIT = 'j',
};

struct script_module {
    enum module_kind kind;
    const struct runtime *runtime;
    s32 pid; /* of JIT code */
    char *path;
    struct intern functions;
    struct build_id id;
};

static bool is_jit_log(const char *path)
{
    const char *leaf = path_leaf(path);
    return (starts_with(leaf, "perf-") && ends_with(leaf, ".map")) ||
           (starts_with(leaf, "jitted-") && ends_with(leaf, ".so")) || ends_with(leaf, ".jit");
}

static bool is_kernel(const char *path, u64 address)
{
    if (strcmp(path, "[vsyscall]") == 0)
        return false;
    return address >= KERNEL_ADDRESSES_FROM || starts_with(path, "[kernel.") ||
           starts_with(path_leaf(path), "vmlinux") || ends_with(path, ".ko") ||
           strstr(path, ".ko.");
}

/* perf makes a file of each JIT method; here a process's methods share one module. */
static struct script_module describe(struct script_modules *modules, s32 pid,
                                     const struct frame_line *frame)
{
    struct script_module module = {.kind = MODULE_FILE};
    struct buf *key = &modules->key;
    key->size = 0;
    buf_add(key, frame->module.text, MIN(frame->module.size, MODULE_PATH_MAX));
    const char *path = buf_cstr(key), *replacement = key->size ? NULL : "[unknown]";
    if (is_jit_log(path) && !frame->symbol.size) {
        replacement = "//anon";
    } else if (is_jit_log(path)) {
        const struct runtime *runtime = runtime_of_image(path);
        module.kind = MODULE_JIT;
        module.runtime = runtime ? runtime : runtime_of_name(buf_cstr(&modules->name));
        module.pid = pid;
        replacement = "";
    } else if (is_kernel(path, frame->address)) {
        module.kind = MODULE_KERNEL;
        replacement = key->size ? NULL : "[kernel.kallsyms]";
    }
    if (replacement) {
        key->size = 0;
        buf_puts(key, replacement);
    }
    buf_u8(key, 0);
    buf_u8(key, module.kind);
    buf_u8(key, (u8)runtime_number(module.runtime));
    buf_u32(key, (u32)module.pid);
    return module;
}

static u32 find_module(struct script_modules *modules, s32 pid, const struct frame_line *frame)
{
    struct script_module module = describe(modules, pid, frame);
    u32 index = intern_find(&modules->keys, modules->key.data, modules->key.size);
    if (index != INTERN_NONE || modules->keys.count >= SCRIPT_MODULES_MAX)
        return index;
    index = intern_add(&modules->keys, modules->key.data, modules->key.size);
    module.path = xstrdup(intern_get(&modules->keys, index));
    GROW(modules->items, modules->capacity, (size_t)index + 1);
    modules->items[index] = module;
    return index;
}

static u64 start_of(const struct script_module *module, u32 index)
{
    return (module->kind == MODULE_KERNEL ? KERNEL_BASE : 0) + ((u64)(index + 1) << SLOT_BITS);
}

/* Never 0: a return address is looked up one byte before it. */
static u64 within_range(u64 offset)
{
    return MAX(offset % RANGE_SIZE, 1);
}

static const char *side_name(struct script_modules *modules, s32 pid, const char *path, u64 address)
{
    bool are_open = modules->side_maps;
    if (!are_open)
        modules->side_maps = xcalloc(runtime_count() + 1, sizeof(struct side_maps *));
    const char *name = NULL;
    RUNTIME_EACH(runtime)
    {
        struct side_maps **maps = &modules->side_maps[runtime_number(runtime)];
        if (!runtime->side_maps)
            continue;
        if (!are_open)
            *maps = runtime->side_maps->open(modules->side_folder);
        if (*maps && !name)
            name = runtime->side_maps->find(*maps, pid, path, address);
    }
    return name;
}

void script_modules_name(struct script_modules *modules, s32 pid, struct frame_line *frame,
                         bool is_return)
{
    static const char log[] = "perf-side.map";
    struct span tidy = tidy_name(frame->symbol);
    if (frame->symbol.size ? tidy.size == frame->symbol.size : !modules->side_folder)
        return;
    modules->key.size = 0;
    buf_add(&modules->key, frame->module.text, MIN(frame->module.size, MODULE_PATH_MAX));
    const char *path = buf_cstr(&modules->key), *name;
    if (frame->symbol.size) {
        /* A method keeps its signature. */
        if (!is_jit_log(path) && runtime_file_role(path, NULL) != FILE_COMPILED)
            frame->symbol = tidy;
    } else if ((name = side_name(modules, pid, path, frame->address - is_return))) {
        frame->symbol = (struct span){name, strlen(name)};
        frame->module = (struct span){log, strlen(log)};
    }
}

struct script_place script_modules_place(struct script_modules *modules, s32 pid,
                                         const struct frame_line *frame)
{
    modules->name.size = 0;
    buf_add(&modules->name, frame->symbol.text, frame->symbol.size);
    bool known =
        frame->symbol.size || frame->module.size || frame->address >= KERNEL_ADDRESSES_FROM;
    u32 index = known ? find_module(modules, pid, frame) : INTERN_NONE;
    if (index == INTERN_NONE)
        return (struct script_place){frame->address % (1ULL << SLOT_BITS), false};

    struct script_module *module = &modules->items[index];
    struct script_place place = {start_of(module, index), module->kind == MODULE_KERNEL};
    map_put(&modules->mapped, (u64)(u32)(place.kernel ? -1 : pid) << 32 | index);
    if (frame->symbol.size && module->functions.count < SCRIPT_FUNCTIONS_MAX) {
        u32 function = intern_add(&module->functions, frame->symbol.text, frame->symbol.size);
        place.address += (function + 1) * RANGE_SIZE + within_range(frame->offset);
    } else {
        place.address += within_range(frame->address);
    }
    return place;
}

static int write_symbols(struct script_module *module, const char *store, struct error *err)
{
    struct symtab table = {0};
    for (u32 i = 0; i < module->functions.count; i++)
        symtab_add(&table, (i + 1) * RANGE_SIZE, RANGE_SIZE, intern_get(&module->functions, i),
                   module->functions.entries[i].size);
    XXH128_hash_t hash = XXH3_128bits_withSeed(table.names.data, table.names.size,
                                               XXH3_64bits(module->path, strlen(module->path)));
    u8 bytes[BUILD_ID_MAX] = "text";
    memcpy(bytes + sizeof bytes - sizeof hash, &hash, sizeof hash);
    module->id = build_id_of(bytes, sizeof bytes);
    if (module->kind == MODULE_JIT) {
        free(module->path);
        module->path = runtime_image_path(module->runtime, module->pid, &module->id);
    }

    struct atomic_file file;
    enum store_part part = starts_with(module->path, "[vdso") ? STORE_VDSO : STORE_ELF;
    int status = store_begin(store, &module->id, part, &file, err);
    if (status == 0)
        status = store_end(&file, elf_write_jit(file.fd, &module->id, &table), err);
    symtab_free(&table);
    return status;
}

int script_modules_write(struct script_modules *modules, const char *store,
                         const struct perf_event_attr *attr, u64 event_id, struct writer *writer,
                         struct error *err)
{
    int status = store_create(store, err);
    for (u32 i = 0; i < modules->keys.count && status == 0; i++)
        if (modules->items[i].functions.count)
            status = write_symbols(&modules->items[i], store, err);
    if (status < 0)
        return status;

    struct buf record = {0};
    MAP_EACH(slot, &modules->mapped)
    {
        const struct script_module *module = &modules->items[(u32)slot->key];
        s32 pid = (s32)(slot->key >> 32);
        struct mmap_record mmap = {
            .misc = module->kind == MODULE_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
            .pid = pid,
            .tid = pid,
            .start = start_of(module, (u32)slot->key),
            .length = (module->functions.count + 1) * RANGE_SIZE,
            .id = module->id,
            .prot = PROT_READ | PROT_EXEC,
            .flags = MAP_PRIVATE,
            .path = module->path,
        };
        record.size = 0;
        mmap_encode(&record, attr, &(struct sample_id){.pid = pid, .tid = pid, .id = event_id},
                    &mmap);
        writer_bytes(writer, record.data, record.size);
    }
    buf_free(&record);
    return 0;
}

void script_modules_free(struct script_modules *modules)
{
    for (u32 i = 0; i < modules->keys.count; i++) {
        free(modules->items[i].path);
        intern_free(&modules->items[i].functions);
    }
    for (unsigned i = 1; modules->side_maps && i <= runtime_count(); i++)
        if (modules->side_maps[i])
            runtime_numbered(i)->side_maps->close(modules->side_maps[i]);
    free(modules->side_maps);
    free(modules->items);
    intern_free(&modules->keys);
    map_free(&modules->mapped);
    buf_free(&modules->key);
    buf_free(&modules->name);
}
