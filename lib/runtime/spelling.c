/* The names of functions and of made-up files, whichever runtime they come from. */
#include <fnmatch.h>

#include "base/text.h"
#include "runtime/read/reader.h"
#include "runtime/runtime.h"

const struct runtime *runtime_of_name(const char *name)
{
    /* The last that fits: the early rows have the loosest shapes. */
    const struct runtime *found = &runtime_plain;
    RUNTIME_EACH(runtime)
    {
        if (runtime->spells && runtime->spells(name))
            found = runtime;
    }
    return found;
}

bool runtime_is_root(const char *name)
{
    RUNTIME_EACH(runtime)
    {
        for (const char *const *root = runtime->roots; root && *root; root++)
            if (fnmatch(*root, name, 0) == 0)
                return true;
    }
    return false;
}

void runtime_name_without_tier(struct buf *out, const char *name)
{
    const struct runtime *speller = runtime_of_name(name);
    if (speller->without_tier && speller->without_tier(out, name))
        return;
    RUNTIME_EACH(runtime)
    {
        if (runtime->without_tier && runtime->without_tier(out, name))
            return;
    }
    buf_puts(out, name);
}

bool runtime_shorten(const char *name, struct short_name *parts)
{
    parts->function.size = parts->file.size = 0;
    const struct runtime *speller = runtime_of_name(name);
    if (speller != &runtime_plain)
        return speller->shorten && speller->shorten(name, parts);
    RUNTIME_EACH(runtime)
    {
        if (!runtime->spells && runtime->shorten && runtime->shorten(name, parts))
            return true;
    }
    return false;
}

char *runtime_image_path(const struct runtime *runtime, s32 pid, const struct build_id *id)
{
    /* perf takes two mappings of one path for one file, whatever their build-ids. */
    char hex[BUILD_ID_HEX_SIZE];
    return xformat("/jit/%.16s/%s-%d.jit", build_id_hex(id, hex),
                   (runtime ? runtime : &runtime_plain)->name, pid);
}

const struct runtime *runtime_of_image(const char *path)
{
    if (!starts_with(path, "/jit/") || !ends_with(path, ".jit"))
        return NULL;
    const char *leaf = path_leaf(path);
    RUNTIME_EACH(runtime)
    {
        if (starts_with(leaf, runtime->name) && leaf[strlen(runtime->name)] == '-')
            return runtime;
    }
    return &runtime_plain;
}

const struct runtime *runtime_of_scripts(const char *path)
{
    const struct runtime *runtime = runtime_of_image(path);
    return runtime && runtime->reader && runtime->reader->interpreter ? runtime : NULL;
}
