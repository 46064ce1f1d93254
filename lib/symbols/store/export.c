#include "symbols/store/export.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "stream/tasks.h"
#include "symbols/elf/functions.h"
#include "symbols/elf/write.h"
#include "symbols/store/excerpt.h"
#include "symbols/store/lookup.h"
#include "symbols/unwind/whole.h"

enum {
    WHOLE_COUNT_MAX = 1024,
    RECENT_BITS = 12,
};

/* Where these begin tells whether a nameless frame is the root of its stack. */
static const char *const landmarks[] = {"__libc_start_main", "pthread_create"};

struct binary {
    struct lookup *lookup; /* NULL for a file that travels whole */
    bool has_nameless;     /* among the touched addresses */
};

struct exporter {
    const char *store;
    struct intern ids;
    struct binary *binaries; /* by the index in `ids` */
    size_t binary_capacity;
    struct map kernel_addresses;
    const char *anchor; /* the symbol that the kernel's mapping is named after */
    u64 anchored_at;
    struct {
        const struct image *image;
        u64 place;
    } recent[1 << RECENT_BITS];
};

struct exporter *exporter_new(const char *store)
{
    struct exporter *exporter = xcalloc(1, sizeof *exporter);
    exporter->store = store;
    return exporter;
}

void exporter_free(struct exporter *exporter)
{
    if (!exporter)
        return;
    for (u32 i = 0; i < exporter->ids.count; i++)
        lookup_close(exporter->binaries[i].lookup);
    free(exporter->binaries);
    intern_free(&exporter->ids);
    map_free(&exporter->kernel_addresses);
    free(exporter);
}

static struct lookup *open_if_large(const char *store, const struct build_id *id)
{
    struct elffile *file = elffile_open(store_open(store, id, STORE_ELF));
    enum elf_grade grade = file ? elffile_grade(file) : ELF_FOREIGN;
    bool large = (grade == ELF_PARTIAL || grade == ELF_COMPLETE) &&
                 elffile_symbol_count(file) > WHOLE_COUNT_MAX;
    elffile_close(file);
    return large ? lookup_open(store_peek(store, id, STORE_ELF), id) : NULL;
}

static struct binary *binary_of(struct exporter *exporter, const struct build_id *id)
{
    u32 known = exporter->ids.count;
    u32 index = intern_add(&exporter->ids, id, sizeof *id);
    GROW(exporter->binaries, exporter->binary_capacity, index + 1);
    if (index == known)
        exporter->binaries[index].lookup = open_if_large(exporter->store, id);
    return &exporter->binaries[index];
}

void exporter_touch(struct exporter *exporter, const struct interval *mapping, u64 address,
                    bool is_return)
{
    const struct image *image = mapping->value;
    u64 offset = address - mapping->start + mapping->offset, linked, start;
    u64 place = offset << 1 | is_return;
    size_t slot = (place ^ (u64)image->index << 32) * GOLDEN_RATIO >> (64 - RECENT_BITS);
    if (!image->id.size ||
        (exporter->recent[slot].image == image && exporter->recent[slot].place == place))
        return;
    exporter->recent[slot].image = image;
    exporter->recent[slot].place = place;
    struct binary *binary = binary_of(exporter, &image->id);
    struct lookup *lookup = binary->lookup;
    /* We name a return address by the byte before it, and perf by the address itself. */
    for (u64 back = 0; lookup && back < 2; back++) {
        const char *name = elf_layout_address(lookup_layout(lookup), offset - back, &linked)
                               ? lookup_find(lookup, linked, &start)
                               : NULL;
        binary->has_nameless |= back == is_return && whole_needs_place(name);
    }
}

bool exporter_names_all(struct exporter *exporter, const struct build_id *id)
{
    const struct binary *binary = binary_of(exporter, id);
    return binary->lookup && !binary->has_nameless;
}

void exporter_touch_kernel(struct exporter *exporter, u64 address)
{
    map_put(&exporter->kernel_addresses, address);
    map_put(&exporter->kernel_addresses, address - 1);
}

void exporter_place_kernel(struct exporter *exporter, const struct interval *core)
{
    exporter->anchor = strchr(((const struct image *)core->value)->path, ']') + 1;
    exporter->anchored_at = core->offset;
}

static int write_touched(struct lookup *lookup, const struct build_id *id, struct output *out)
{
    struct functions functions = {0};
    u64 start;
    for (size_t i = 0; i < COUNT_OF(landmarks); i++)
        lookup_find(lookup, elffile_function(lookup_file(lookup), landmarks[i]), &start);
    const struct ivmap *found = lookup_found(lookup);
    for (const struct interval *function = ivmap_from(found, 0); function;
         function = ivmap_from(found, function->end))
        symtab_add(&functions.held, function->start, function->end - function->start,
                   function->value, strlen(function->value));
    int status = elf_write_symbols(out, lookup_layout(lookup), id, &functions, ELF_PARTIAL, 0);
    functions_free(&functions);
    return status;
}

static int write_unpacked(struct contents *contents, struct output *out)
{
    struct window whole = window_of(contents, 0, contents->size, WINDOW_IN_SEQUENCE);
    struct output_run run = output_run_from(out, 0);
    output_copy(&run, &whole);
    output_run_end(&run);
    return output_finish(out);
}

static bool is_cut_down(struct exporter *exporter, const struct build_id *id, enum store_part part)
{
    struct lookup *lookup = part == STORE_ELF ? binary_of(exporter, id)->lookup : NULL;
    return part == STORE_KALLSYMS ? exporter->anchored_at != 0 : lookup && lookup_file(lookup);
}

static int open_copy(struct exporter *exporter, struct contents *contents,
                     const struct build_id *id, enum store_part part, struct error *err)
{
    struct output out = {.fd = open_scratch(err)};
    if (out.fd < 0)
        return out.fd == -ENOENT ? -EIO : out.fd;
    int status;
    if (!is_cut_down(exporter, id, part))
        status = write_unpacked(contents, &out);
    else if (part == STORE_ELF)
        status = write_touched(binary_of(exporter, id)->lookup, id, &out);
    else
        status = kallsyms_write_excerpt(contents, &exporter->kernel_addresses, exporter->anchor,
                                        exporter->anchored_at, &out);
    if (status == 0 && lseek(out.fd, 0, SEEK_SET) == 0)
        return out.fd;
    close(out.fd);
    status = status ? -status : errno;
    return fail(err, status, "cannot copy symbols to a temporary file: %s", strerror(status));
}

/* A link is left out: the folder may be a stranger's. */
static bool is_regular(const char *store, const struct build_id *id, enum store_part part)
{
    struct stat info;
    char *path = store_path(store, id, part);
    bool regular = lstat(path, &info) == 0 && S_ISREG(info.st_mode);
    free(path);
    return regular;
}

int exporter_open(struct exporter *exporter, const struct build_id *id, enum store_part part,
                  struct error *err)
{
    struct contents contents;
    if (!contents_open(&contents, store_open(exporter->store, id, part)))
        return -ENOENT;
    int fd = contents.fd;
    if (!is_regular(exporter->store, id, part))
        fd = -ENOENT;
    else if (is_cut_down(exporter, id, part) ||
             (contents.unpacker && (int)part < STORE_NAMING_PARTS))
        fd = open_copy(exporter, &contents, id, part, err);
    else
        contents.fd = -1;
    contents_close(&contents);
    return fd;
}
