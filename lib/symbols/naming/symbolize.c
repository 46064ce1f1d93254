#include "symbols/naming/symbolize.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/msg.h"
#include "base/text.h"
#include "symbols/elf/demangle.h"
#include "symbols/naming/internal.h"
#include "symbols/store/store.h"

enum {
    CACHE_BITS = 14,
    CACHE_BITS_LEAN = 10, /* the rest of the cache is then never touched */
};

struct cached {
    u64 address;
    u64 space; /* a process's index and generation */
    struct place place;
};

/* All that tells one symbol from another. */
struct symbol_key {
    const struct image *image;
    const char *raw_name;
    const char *module;
    const char *file;
    const struct symbol *inlined_in;
    u32 line;
    u32 kind;
};

struct image_state {
    bool ready;
    enum code_kind kind;
    const char *module;
    struct known_binary *binary; /* NULL while it has no build-id */
    struct map positions;        /* from an address to its innermost symbol, with debug info */
};

struct symbolizer {
    struct tasks *tasks;
    struct symbolize_options options;
    const struct process *kernel_space;
    struct kernel_names kernel;
    struct late_sources late;
    bool wanted_source, found_source;

    struct intern ids;
    struct known_binary **binaries; /* by the index in `ids` */
    size_t binary_capacity;
    struct image_state *images; /* by the image's index */
    size_t image_capacity;
    struct intern keys;
    struct symbol **symbols; /* by the index in `keys` */
    size_t symbol_capacity;
    struct intern strings;
    struct buf scratch;
    unsigned cache_bits;
    struct cached cache[1 << CACHE_BITS];
};

struct symbolizer *symbolizer_new(struct tasks *tasks, const struct symbolize_options *options)
{
    struct symbolizer *symbolizer = xcalloc(1, sizeof *symbolizer);
    symbolizer->tasks = tasks;
    symbolizer->cache_bits = backlog_is_limited() ? CACHE_BITS_LEAN : CACHE_BITS;
    symbolizer->options = *options;
    symbolizer->late.options = &symbolizer->options;
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    if (symbolizer->wanted_source && !symbolizer->found_source) {
        msg_warn("no inlined frames or source lines: no sampled binary has debug info here");
        msg_fix("build with -g, and give the files with --symbols DIR or DEBUGINFOD_URLS");
    }
    for (u32 i = 0; i < symbolizer->ids.count; i++) {
        binary_unload(symbolizer->binaries[i]);
        free(symbolizer->binaries[i]);
    }
    for (u32 i = 0; i < symbolizer->keys.count; i++)
        free(symbolizer->symbols[i]);
    for (size_t i = 0; i < symbolizer->image_capacity; i++)
        map_free(&symbolizer->images[i].positions);
    free(symbolizer->binaries);
    free(symbolizer->symbols);
    free(symbolizer->images);
    intern_free(&symbolizer->ids);
    intern_free(&symbolizer->keys);
    intern_free(&symbolizer->strings);
    buf_free(&symbolizer->scratch);
    kernel_free(&symbolizer->kernel);
    late_free(&symbolizer->late);
    free(symbolizer);
}

void symbolizer_apply(struct symbolizer *symbolizer, const struct record *record)
{
    if (record->type == PERF_RECORD_KSYMBOL)
        kernel_apply(&symbolizer->kernel, record);
}

static const char *keep(struct symbolizer *symbolizer, const char *text)
{
    return text ? intern_get(&symbolizer->strings, intern_string(&symbolizer->strings, text))
                : NULL;
}

static const char *shown_name(struct symbolizer *symbolizer, const char *raw, enum code_kind kind)
{
    struct buf *name = &symbolizer->scratch;
    name->size = 0;
    if (!raw ||
        (kind == CODE_JIT && (symbolizer->options.keep_tiers || !symbolizer->options.without_tier)))
        return raw;
    if (kind == CODE_JIT)
        symbolizer->options.without_tier(name, raw);
    else
        demangle(name, raw);
    return strcmp(buf_cstr(name), raw) == 0 ? raw : keep(symbolizer, buf_cstr(name));
}

static const struct symbol *symbol_for(struct symbolizer *symbolizer, const struct symbol_key *key)
{
    u32 known = symbolizer->keys.count;
    u32 index = intern_add(&symbolizer->keys, key, sizeof *key);
    if (index < known)
        return symbolizer->symbols[index];
    struct symbol symbol = {
        .index = index,
        .kind = key->kind,
        .name = shown_name(symbolizer, key->raw_name, key->kind),
        .raw_name = key->raw_name,
        .module = key->module,
        .image = key->image,
        .file = key->file,
        .line = key->line,
        .inlined_in = key->inlined_in,
    };
    GROW(symbolizer->symbols, symbolizer->symbol_capacity, index + 1);
    return symbolizer->symbols[index] = xmemdup(&symbol, sizeof symbol);
}

static struct known_binary *binary_for(struct symbolizer *symbolizer, const struct image *image)
{
    u32 known = symbolizer->ids.count;
    u32 index = intern_add(&symbolizer->ids, &image->id, sizeof image->id);
    if (index == known) {
        GROW(symbolizer->binaries, symbolizer->binary_capacity, index + 1);
        symbolizer->binaries[index] = xcalloc(1, sizeof(struct known_binary));
        binary_load(symbolizer->binaries[index], symbolizer->options.store, image);
    }
    return symbolizer->binaries[index];
}

static void describe(struct image_state *state, const struct image *image)
{
    state->ready = true;
    state->module = image->kind == IMAGE_KERNEL ? KERNEL_MODULE : image->path;
    /* idinject's way to keep perf from confusing two files that had one path. */
    while (starts_with(state->module, "/./"))
        state->module += 2;
    if (image->kind == IMAGE_KERNEL || image->kind == IMAGE_KERNEL_MODULE)
        state->kind = CODE_KERNEL;
    else if (image->kind == IMAGE_ANONYMOUS || store_is_jit_path(image->path))
        state->kind = CODE_JIT;
    else
        state->kind = CODE_NATIVE;
}

static struct image_state *state_of(struct symbolizer *symbolizer, const struct image *image)
{
    GROW(symbolizer->images, symbolizer->image_capacity, image->index + 1);
    struct image_state *state = &symbolizer->images[image->index];
    if (!state->ready)
        describe(state, image);
    if (!state->binary && image->id.size)
        state->binary = binary_for(symbolizer, image);
    return state;
}

/* The chain of symbols that debug info gives for an address in the function `key`. */
static const struct symbol *position_at(struct symbolizer *symbolizer, struct image_state *state,
                                        struct symbol_key key, u64 address)
{
    struct map_slot *slot = map_put(&state->positions, address);
    if (slot->pointer)
        return slot->pointer;
    struct source_frame frames[SOURCE_DEPTH_MAX];
    size_t count = source_find(state->binary->source, address, frames);
    if (!symbolizer->options.inlines)
        count = MIN(count, 1);
    const struct symbol *symbol = NULL;
    for (size_t i = 0; i < count; i++) {
        if (i || !key.raw_name)
            key.raw_name = keep(symbolizer, frames[i].function);
        if (symbolizer->options.lines) {
            key.file = frames[i].line ? keep(symbolizer, frames[i].file) : NULL;
            key.line = key.file ? frames[i].line : 0;
        }
        key.inlined_in = symbol;
        symbol = symbol_for(symbolizer, &key);
    }
    return slot->pointer = (void *)(symbol ? symbol : symbol_for(symbolizer, &key));
}

static struct hit find_function(const struct known_binary *binary, u64 offset, u64 *address)
{
    if (!elf_layout_address(&binary->layout, offset, address))
        return (struct hit){0};
    struct hit hit = {0};
    if (binary->stored)
        hit.name = lookup_find(binary->stored, *address, &hit.start);
    return hit.name ? hit : hit_in(&binary->late, *address);
}

static struct place place_in_image(struct symbolizer *symbolizer, const struct interval *mapping,
                                   u64 address)
{
    struct image_state *state = state_of(symbolizer, mapping->value);
    struct known_binary *binary = state->binary;
    struct symbol_key key = {.image = mapping->value, .module = state->module, .kind = state->kind};
    struct place place = {.file_offset = address - mapping->start + mapping->offset};
    u64 linked = 0;
    struct hit hit = binary ? find_function(binary, place.file_offset, &linked) : (struct hit){0};

    bool wants_source = symbolizer->options.inlines || symbolizer->options.lines;
    if (binary && state->kind == CODE_NATIVE && !binary->asked_late &&
        (wants_source ||
         (!hit.name && (!binary->complete || symbolizer->options.symbol_path_count)))) {
        binary_load_late(binary, &symbolizer->late, mapping);
        symbolizer->wanted_source |= wants_source;
        symbolizer->found_source |= binary->source != NULL;
        hit = find_function(binary, place.file_offset, &linked);
    }
    key.raw_name = hit.name;
    place.symbol_offset = hit.name ? linked - hit.start : 0;
    place.symbol = binary && binary->source && linked ? position_at(symbolizer, state, key, linked)
                                                      : symbol_for(symbolizer, &key);
    return place;
}

static struct place place_in_kernel(struct symbolizer *symbolizer, const struct interval *mapping,
                                    u64 address)
{
    struct symbol_key key = {.kind = CODE_KERNEL, .module = KERNEL_MODULE};
    struct hit hit = kernel_find(&symbolizer->kernel, symbolizer->options.store,
                                 symbolizer->kernel_space, mapping, address, &key.module);
    if (!hit.name && mapping) {
        struct place place = place_in_image(symbolizer, mapping, address);
        place.file_offset = address;
        return place;
    }
    key.raw_name = hit.name;
    key.image = mapping ? mapping->value : symbolizer->kernel.image;
    return (struct place){symbol_for(symbolizer, &key), hit.name ? address - hit.start : 0,
                          address};
}

struct place symbolize(struct symbolizer *symbolizer, const struct process *process, u64 address,
                       bool kernel)
{
    if (kernel && !symbolizer->kernel_space)
        symbolizer->kernel_space = tasks_kernel(symbolizer->tasks);
    if (kernel)
        process = symbolizer->kernel_space;
    u32 generation = process->generation + (kernel ? symbolizer->kernel.generation : 0);
    u64 space = (u64)process->index << 32 | generation;
    struct cached *cached =
        &symbolizer->cache[(address ^ (u64)process->index << 20) * GOLDEN_RATIO >>
                           (64 - symbolizer->cache_bits)];
    if (cached->address == address && cached->space == space && cached->place.symbol)
        return cached->place;

    const struct interval *mapping = ivmap_find(&process->mappings, address);
    struct place place = {.file_offset = address};
    if (kernel)
        place = place_in_kernel(symbolizer, mapping, address);
    else if (mapping)
        place = place_in_image(symbolizer, mapping, address);
    else
        place.symbol = symbol_for(symbolizer, &(struct symbol_key){.kind = CODE_UNMAPPED});
    /* A mapping that fills a hole does not change the generation. */
    if (mapping || place.symbol->name)
        *cached = (struct cached){address, space, place};
    return place;
}
