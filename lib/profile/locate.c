#include "profile/locate.h"

#include <stdlib.h>

#include "base/text.h"

enum {
    CACHE_BITS = 15,
};

/* The locations at one address: consecutive ones, since inlined frames are added together. */
struct span {
    u32 first;
    u32 count;
};

struct cached {
    u64 address;
    u64 space; /* from space_of */
    struct span span;
    u32 epoch;
    u32 is_return;
};

struct locator {
    struct profile *profile;
    struct symbolizer *symbolizer;
    const struct process *kernel;
    enum address_detail detail;
    struct intern span_keys; /* ids are indexes into `spans` */
    struct span *spans;
    size_t span_capacity;
    struct intern mapping_keys;
    size_t first_mapping;
    u32 *frames;
    size_t frame_capacity;
    u32 epoch; /* of the cache; its unused entries have 0 */
    struct cached cache[1 << CACHE_BITS];
};

struct locator *locator_new(struct profile *profile, struct tasks *tasks,
                            const struct symbolize_options *options, enum address_detail detail)
{
    struct locator *locator = xcalloc(1, sizeof *locator);
    locator->profile = profile;
    locator->symbolizer = symbolizer_new(tasks, options);
    locator->kernel = tasks_kernel(tasks);
    locator->detail = detail;
    locator->first_mapping = profile->mapping_count;
    locator->epoch = 1;
    return locator;
}

void locator_free(struct locator *locator)
{
    symbolizer_free(locator->symbolizer);
    intern_free(&locator->span_keys);
    intern_free(&locator->mapping_keys);
    free(locator->spans);
    free(locator->frames);
    free(locator);
}

void locator_apply(struct locator *locator, const struct record *record)
{
    symbolizer_apply(locator->symbolizer, record);
    if (record->type == PERF_RECORD_KSYMBOL || record->type == RECORD_BUILD_ID)
        locator->epoch++;
}

static char *module_name(const struct symbol *symbol)
{
    static const char deleted[] = " (deleted)";
    const char *name = symbol->module ? path_leaf(symbol->module) : "";
    if (!*name)
        return xstrdup("[unknown]");
    return xstrndup(name, strlen(name) - (ends_with(name, deleted) ? strlen(deleted) : 0));
}

static u32 function_of(struct profile *profile, const struct symbol *symbol, bool kernel)
{
    char *module = module_name(symbol);
    enum frame_kind kind = kernel                     ? FRAME_KERNEL
                           : symbol->kind == CODE_JIT ? FRAME_JIT
                                                      : FRAME_NATIVE;
    u32 function = profile_function(
        profile,
        (struct profile_function){.name = symbol->name && *symbol->name ? symbol->name : NULL,
                                  .module = module,
                                  .file = symbol->file,
                                  .line = symbol->line,
                                  .kind = kind});
    free(module);
    return function;
}

static u32 mapping_of(struct locator *locator, const struct process *process, u64 address,
                      const struct symbol *symbol)
{
    if (!symbol->module)
        return PROFILE_NONE;
    /* JIT code is mapped a method at a time, so all of one image's make one mapping. */
    const struct interval *range =
        symbol->kind == CODE_JIT ? NULL : ivmap_find(&process->mappings, address);
    struct profile *profile = locator->profile;
    const char *path = profile_string(profile, symbol->module);
    u64 key[] = {(uintptr_t)symbol->image, (uintptr_t)path, range ? range->start : 0,
                 range ? range->offset : 0};
    size_t index = locator->first_mapping + intern_add(&locator->mapping_keys, key, sizeof key);
    if (index == profile->mapping_count)
        *PROFILE_APPEND(profile, mapping) = (struct profile_mapping){
            .path = path,
            .id = symbol->image ? symbol->image->id : (struct build_id){0},
            .start = UINT64_MAX,
            .offset = key[3],
        };
    struct profile_mapping *mapping = &profile->mappings[index];
    mapping->start = MIN(mapping->start, range ? range->start : address);
    mapping->end = MAX(mapping->end, range ? range->end : address + 2);
    return (u32)index;
}

static struct span add_locations(struct locator *locator, const struct process *process,
                                 const struct frames *frame, struct place place)
{
    struct profile *profile = locator->profile;
    const struct symbol *symbol = place.symbol;
    bool in_file = symbol->kind == CODE_NATIVE || (symbol->kind == CODE_JIT && symbol->name);
    struct profile_location location = {
        .mapping = mapping_of(locator, process, frame->address - frame->is_return, symbol),
        .symbol_offset = (u32)place.symbol_offset + frame->is_return,
        .address = frame->address,
        .offset = in_file ? place.file_offset + frame->is_return : frame->address,
    };
    struct span span = {(u32)profile->location_count, 0};
    for (; symbol; symbol = symbol->inlined_in, span.count++) {
        location.function = function_of(profile, symbol, frame->kernel);
        location.inlined = symbol->inlined_in != NULL;
        *PROFILE_APPEND(profile, location) = location;
    }
    return span;
}

static struct span look_up(struct locator *locator, const struct process *process,
                           const struct frames *frame, bool *mapped)
{
    static const struct symbol guest = {.index = UINT32_MAX, .module = "[guest]"};
    struct place place = {&guest, 0, 0};
    if (!frame->guest)
        place = symbolize(locator->symbolizer, process, frame->address - frame->is_return,
                          frame->kernel);
    *mapped = place.symbol->kind != CODE_UNMAPPED;

    u64 key[] = {(u64)place.symbol->index << 1 | frame->kernel, frame->address, place.file_offset};
    bool own = locator->detail >= (place.symbol->name ? ADDRESS_EACH : ADDRESS_UNNAMED);
    u32 known = locator->span_keys.count;
    u32 id = intern_add(&locator->span_keys, key, own ? sizeof key : sizeof *key);
    if (id == known) {
        GROW(locator->spans, locator->span_capacity, (size_t)id + 1);
        locator->spans[id] =
            add_locations(locator, frame->kernel ? locator->kernel : process, frame, place);
    }
    return locator->spans[id];
}

/* Changes whenever an address that was mapped may mean something else. */
static u64 space_of(const struct process *process)
{
    return (u64)process->generation << 32 | process->index;
}

const u32 *locator_frames(struct locator *locator, const struct process *process,
                          const struct sample *sample, size_t *depth)
{
    const u64 spaces[] = {space_of(process), space_of(locator->kernel)};
    size_t count = 0;
    GROW(locator->frames, locator->frame_capacity, sample->chain_length + 1);
    for (struct frames frame = frames_of(sample); frames_next(&frame);) {
        u64 space = spaces[frame.kernel];
        u64 mixed = (frame.address + ((u64)(u32)space << 24)) * 0x9e3779b97f4a7c15ULL;
        struct cached *entry = &locator->cache[mixed >> (64 - CACHE_BITS)];
        if (entry->address != frame.address || entry->space != space ||
            entry->epoch != locator->epoch || entry->is_return != frame.is_return || frame.guest) {
            /* A copy, so that `frame` can stay in registers. */
            struct frames copy = frame;
            bool mapped;
            struct span span = look_up(locator, process, &copy, &mapped);
            *entry = (struct cached){frame.address, space, span, mapped ? locator->epoch : 0,
                                     frame.is_return};
        }
        struct span span = entry->span;
        if (span.count > 1)
            GROW(locator->frames, locator->frame_capacity,
                 count + span.count + sample->chain_length);
        locator->frames[count++] = span.first;
        for (u32 i = 1; i < span.count; i++)
            locator->frames[count++] = span.first + i;
    }
    *depth = count;
    return locator->frames;
}
