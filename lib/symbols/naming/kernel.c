/* Names in the kernel, its modules and its BPF programs. */
#include "base/text.h"
#include "symbols/naming/internal.h"
#include "symbols/store/store.h"

enum {
    /* kallsyms gives no sizes, and no mapping bounds this function. */
    UNMAPPED_SIZE_MAX = 4096,
    KSYMBOL_UNREGISTER = 1,
};

static void load(struct kernel_names *names, const char *store, const struct interval *core)
{
    names->loaded = true;
    names->image = core->value;
    /* The mapping's path ends in the name of a symbol, and its offset is where that was. */
    const char *anchor = strchr(names->image->path, ']') + 1;
    int fd = store_open(store, &names->image->id, STORE_KALLSYMS);
    u64 address = kallsyms_index_open(&names->table, fd, anchor);
    if (address && core->offset)
        names->slide = address - core->offset;
    else
        kallsyms_index_close(&names->table);
}

/* Whether "[snd_seq]" is the module mapped from that name, or from ".../snd-seq.ko.xz". */
static bool is_same_module(const char *tag, const char *path)
{
    const char *leaf = path_leaf(path);
    leaf += *leaf == '[';
    for (tag++; *tag && *tag != ']'; tag++, leaf++)
        if (*tag != *leaf && !(*tag == '_' && *leaf == '-'))
            return false;
    return *leaf == ']' || *leaf == '.';
}

struct hit kernel_find(struct kernel_names *names, const char *store, const struct process *kernel,
                       const struct interval *mapping, u64 address, const char **module)
{
    const struct interval *program = ivmap_find(&names->programs, address);
    if (program) {
        *module = starts_with(program->value, "bpf_") ? "[bpf]" : KERNEL_MODULE;
        return (struct hit){program->value, program->start - program->offset};
    }
    const struct interval *core = names->loaded ? NULL : tasks_kernel_core(kernel);
    if (core && ((const struct image *)core->value)->id.size)
        load(names, store, core);

    struct hit hit = kallsyms_index_find(&names->table, address + names->slide);
    if (!hit.name || strcmp(hit.name, "_etext") == 0 || strcmp(hit.name, "_einittext") == 0)
        return (struct hit){0};
    hit.start -= names->slide;
    const struct image *image = mapping ? mapping->value : NULL;
    bool in_module = image && image->kind == IMAGE_KERNEL_MODULE;
    const char *tag = hit.name + strlen(hit.name) + 1;
    if (!*tag)
        return in_module ? (struct hit){0} : hit;
    /* After another boot only the kernel itself has moved as one piece. */
    if (names->slide ||
        (in_module ? !is_same_module(tag, image->path) : address - hit.start > UNMAPPED_SIZE_MAX))
        return (struct hit){0};
    *module = tag;
    return hit;
}

void kernel_apply(struct kernel_names *names, const struct record *record)
{
    struct cursor in = record_body(record);
    u64 start = cursor_u64(&in), end = start + cursor_u32(&in);
    cursor_u16(&in); /* its type */
    u16 flags = cursor_u16(&in);
    const char *name = cursor_string(&in);
    if (in.bad || end <= start)
        return;
    names->generation++;
    if (flags & KSYMBOL_UNREGISTER) {
        ivmap_erase(&names->programs, start, end);
        return;
    }
    name = intern_get(&names->program_names, intern_string(&names->program_names, name));
    ivmap_put(&names->programs, (struct interval){start, end, 0, (void *)name});
}

void kernel_free(struct kernel_names *names)
{
    kallsyms_index_close(&names->table);
    ivmap_free(&names->programs);
    intern_free(&names->program_names);
}
