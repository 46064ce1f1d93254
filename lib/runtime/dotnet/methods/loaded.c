#include "runtime/dotnet/methods/loaded.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/text.h"
#include "os/gate.h"
#include "os/maps.h"
#include "os/procfs.h"

enum {
    PIECE_SIZE = 1024,
    PIECES = 64,
    OPEN_FILES = 4,
    PLACES_MAX = 8192,
    ASSEMBLIES_MAX = 2048,
    BUNDLE_ALIGNMENT = 16,
    ROW_BITS = 24,
};

struct file {
    struct loaded *loaded;
    u32 number; /* from 1 */
    bool is_program;
    dev_t device;
    u64 inode;
    char *path;
};

struct assembly {
    struct image image;
    char *name; /* empty for a composite image */
};

struct code_range {
    u64 start, end, offset;
    const struct file *file;
};

struct loaded {
    pid_t pid;
    struct gate *gate;
    char *program;
    bool is_stale;
    struct intern file_keys; /* parallel to `files` */
    struct file **files;
    size_t file_capacity;
    struct intern places; /* the pages of files that have been searched */
    struct assembly **assemblies;
    size_t count, capacity;
    struct code_range *code;
    size_t code_count, code_capacity;
    struct {
        u32 file;
        int fd;
    } open[OPEN_FILES];
    struct {
        u32 file, size;
        u64 index;
        u8 bytes[PIECE_SIZE];
    } pieces[PIECES];
};

struct loaded *loaded_new(pid_t pid)
{
    struct loaded *loaded = xcalloc(1, sizeof *loaded);
    loaded->pid = pid;
    loaded->gate = gate_open(pid);
    loaded->program = proc_link(pid, "exe");
    loaded->is_stale = true;
    return loaded;
}

void loaded_free(struct loaded *loaded)
{
    for (size_t i = 0; i < OPEN_FILES; i++)
        if (loaded->open[i].file && loaded->open[i].fd >= 0)
            close(loaded->open[i].fd);
    for (size_t i = 0; i < loaded->count; i++) {
        image_close(&loaded->assemblies[i]->image);
        free(loaded->assemblies[i]->name);
        free(loaded->assemblies[i]);
    }
    for (size_t i = 0; i < loaded->file_keys.count; i++) {
        free(loaded->files[i]->path);
        free(loaded->files[i]);
    }
    intern_free(&loaded->file_keys);
    intern_free(&loaded->places);
    gate_close(loaded->gate);
    free(loaded->assemblies);
    free(loaded->files);
    free(loaded->code);
    free(loaded->program);
    free(loaded);
}

void loaded_expect_more(struct loaded *loaded)
{
    loaded->is_stale = true;
}

static int descriptor_of(const struct file *file)
{
    struct loaded *loaded = file->loaded;
    size_t slot = file->number % OPEN_FILES;
    if (loaded->open[slot].file == file->number)
        return loaded->open[slot].fd;
    if (loaded->open[slot].file && loaded->open[slot].fd >= 0)
        close(loaded->open[slot].fd);
    int fd = file->is_program ? gate_open_program(loaded->gate, NULL) : -1;
    if (fd < 0)
        fd = gate_open_mapped(loaded->gate, file->path, file->device, file->inode, NULL);
    loaded->open[slot].file = file->number;
    return loaded->open[slot].fd = fd;
}

static bool read_cached(void *context, u64 offset, void *out, size_t size)
{
    const struct file *file = context;
    for (size_t done = 0; done < size;) {
        u64 index = (offset + done) / PIECE_SIZE, skip = (offset + done) % PIECE_SIZE;
        __typeof__(*file->loaded->pieces) *piece =
            &file->loaded->pieces[(index + file->number * 7ULL) % PIECES];
        if (piece->file != file->number || piece->index != index) {
            ssize_t got =
                pread(descriptor_of(file), piece->bytes, PIECE_SIZE, (off_t)(index * PIECE_SIZE));
            piece->file = file->number;
            piece->index = index;
            piece->size = (u32)MAX(got, 0);
        }
        if (skip >= piece->size)
            return false;
        size_t part = MIN(size - done, piece->size - skip);
        memcpy((u8 *)out + done, piece->bytes + skip, part);
        done += part;
    }
    return true;
}

static struct file *file_of(struct loaded *loaded, const struct proc_mapping *mapping)
{
    u64 key[] = {makedev(mapping->major, mapping->minor), mapping->inode};
    size_t known = loaded->file_keys.count;
    u32 index = intern_add(&loaded->file_keys, key, sizeof key);
    if (index == known) {
        struct file file = {
            .loaded = loaded,
            .number = index + 1,
            .is_program = loaded->program && strcmp(loaded->program, mapping->path) == 0,
            .device = key[0],
            .inode = key[1],
            .path = xstrdup(mapping->path),
        };
        GROW(loaded->files, loaded->file_capacity, known + 1);
        loaded->files[index] = xmemdup(&file, sizeof file);
    }
    return loaded->files[index];
}

static void add_assembly(struct loaded *loaded, struct file *file, u64 base)
{
    struct assembly found = {.image = {.read = read_cached, .file = file, .base = base}};
    u16 magic;
    if (loaded->count == ASSEMBLIES_MAX || !read_cached(file, base, &magic, sizeof magic) ||
        memcmp(&magic, "MZ", sizeof magic) != 0 || !image_open(&found.image))
        return;
    struct buf name = {0};
    u32 row[IMAGE_COLUMNS];
    if (image_row(&found.image, IMAGE_ASSEMBLY, 1, row))
        image_string(&found.image, row[ASSEMBLY_NAME], &name);
    found.name = xstrdup(buf_cstr(&name));
    buf_free(&name);
    GROW(loaded->assemblies, loaded->capacity, loaded->count + 1);
    loaded->assemblies[loaded->count++] = xmemdup(&found, sizeof found);
}

/* An assembly inside a program begins somewhere in the first page of its first mapping. */
static void search_mapping(struct loaded *loaded, struct file *file, u64 offset)
{
    u64 place[] = {file->number, offset};
    size_t known = loaded->places.count;
    if ((offset && !file->is_program) || intern_add(&loaded->places, place, sizeof place) < known)
        return;
    u64 end = offset + (file->is_program ? (u64)sysconf(_SC_PAGESIZE) : 1);
    for (u64 base = offset; base < end; base += BUNDLE_ALIGNMENT)
        add_assembly(loaded, file, base);
}

static bool may_hold_assemblies(const struct loaded *loaded, const char *path)
{
    return ends_with(path, ".dll") || ends_with(path, ".exe") ||
           (loaded->program && strcmp(loaded->program, path) == 0);
}

/* False if there can be nothing new. */
static bool look_again(struct loaded *loaded)
{
    struct proc_maps maps = {0};
    bool fresh = loaded->is_stale && proc_maps(loaded->pid, &maps) == 0 && maps.count;
    loaded->is_stale = false;
    loaded->code_count = fresh ? 0 : loaded->code_count;
    for (size_t i = 0; fresh && i < maps.count; i++) {
        const struct proc_mapping *mapping = &maps.items[i];
        if (!may_hold_assemblies(loaded, mapping->path) ||
            MAX(loaded->places.count, loaded->file_keys.count) >= PLACES_MAX)
            continue;
        struct file *file = file_of(loaded, mapping);
        search_mapping(loaded, file, mapping->offset);
        if (mapping->prot & PROT_EXEC) {
            GROW(loaded->code, loaded->code_capacity, loaded->code_count + 1);
            loaded->code[loaded->code_count++] =
                (struct code_range){mapping->start, mapping->end, mapping->offset, file};
        }
    }
    proc_maps_free(&maps);
    return fresh;
}

void loaded_spell(struct loaded *loaded, const char *assembly, u32 token,
                  const struct method_words *words, struct buf *out)
{
    u32 row = token >> ROW_BITS == IMAGE_METHOD ? token & ((1U << ROW_BITS) - 1) : 0;
    for (size_t i = 0; row && assembly && (i < loaded->count || look_again(loaded));) {
        const struct assembly *known = i < loaded->count ? loaded->assemblies[i++] : NULL;
        if (known && strcmp(known->name, assembly) == 0 &&
            spell_from_image(&known->image, row, assembly, words, out))
            return;
    }
    spell_from_event(assembly, words, out);
}

static struct assembly *find_code(const struct loaded *loaded, u64 address, u64 *offset)
{
    for (const struct code_range *code = loaded->code;
         code && code < loaded->code + loaded->code_count; code++) {
        if (address < code->start || address >= code->end)
            continue;
        *offset = code->offset + (address - code->start);
        for (size_t i = 0; i < loaded->count; i++)
            if (loaded->assemblies[i]->image.file == code->file &&
                image_holds(&loaded->assemblies[i]->image, *offset))
                return loaded->assemblies[i];
    }
    return NULL;
}

static bool spell_if_defined(struct assembly *assembly, const struct method_words *words,
                             struct buf *out)
{
    u32 row = find_method_row(&assembly->image, words);
    return row && spell_from_image(&assembly->image, row, assembly->name, words, out);
}

u32 loaded_spell_code(struct loaded *loaded, u64 start, const struct method_words *words,
                      struct buf *out)
{
    u64 offset;
    struct assembly *holder = find_code(loaded, start, &offset);
    if (!holder && look_again(loaded))
        holder = find_code(loaded, start, &offset);
    u32 size = holder ? image_function_size(&holder->image, offset) : 0;
    if (!size || spell_if_defined(holder, words, out))
        return size;
    /* Generic code lies in the assembly that uses it, and a composite image holds that of many. */
    look_again(loaded);
    size_t found = 0;
    for (size_t i = 0; i < loaded->count && found < 2; i++)
        found +=
            loaded->assemblies[i] != holder && spell_if_defined(loaded->assemblies[i], words, out);
    return found == 1 ? size : 0;
}
