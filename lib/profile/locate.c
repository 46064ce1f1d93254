#include "profile/locate.h"

#include <stdlib.h>

#include "base/text.h"

/* The cache grows as it misses: a few addresses spread over a large one would miss the TLB. */
enum {
    CACHE_BITS_FIRST = 10,
    CACHE_BITS_MAX = 16,
    MISSES_AN_ENTRY = 4,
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
    struct cached *cache;
    u32 cache_bits;
    size_t misses;
};

static void resize_cache(struct locator *locator, u32 bits)
{
    free(locator->cache);
    locator->cache = xcalloc((size_t)1 << bits, sizeof *locator->cache);
    locator->cache_bits = bits;
    locator->misses = 0;
}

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
    resize_cache(locator, CACHE_BITS_FIRST);
    return locator;
}

void locator_free(struct locator *locator)
{
    symbolizer_free(locator->symbolizer);
    intern_free(&locator->span_keys);
    intern_free(&locator->mapping_keys);
    free(locator->spans);
    free(locator->frames);
    free(locator->cache);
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

static struct cached *entry_for(const struct locator *locator, u64 space, u64 address)
{
    u64 mixed = (address + ((u64)(u32)space << 24)) * 0x9e3779b97f4a7c15ULL;
    return &locator->cache[mixed >> (64 - locator->cache_bits)];
}

/* Nearly every frame is a known caller with one location. Takes a run of those, and counts it. */
static size_t take_callers(const struct locator *locator, u64 space, const struct sample *sample,
                           size_t from, u32 *restrict out)
{
    size_t count = 0;
    for (size_t left = sample->chain_length - from; count < left; count++) {
        u64 address = u64_at(sample->chain, from + count);
        const struct cached *entry = entry_for(locator, space, address);
        if ((entry->address ^ address) | (entry->space ^ space) | (entry->epoch ^ locator->epoch) |
            (entry->is_return ^ 1) | (entry->span.count ^ 1))
            break;
        out[count] = entry->span.first;
    }
    return count;
}

const u32 *locator_frames(struct locator *locator, const struct process *process,
                          const struct sample *sample, size_t *depth)
{
    const u64 spaces[] = {space_of(process), space_of(locator->kernel)};
    size_t count = 0;
    if (locator->cache_bits < CACHE_BITS_MAX && locator->misses > (size_t)MISSES_AN_ENTRY
                                                                      << locator->cache_bits)
        resize_cache(locator, locator->cache_bits + 1);
    GROW(locator->frames, locator->frame_capacity, sample->chain_length + 1);
    for (struct frames frame = frames_of(sample); frames_next(&frame);) {
        u64 space = spaces[frame.kernel];
        struct cached *entry = entry_for(locator, space, frame.address);
        if (entry->address != frame.address || entry->space != space ||
            entry->epoch != locator->epoch || entry->is_return != frame.is_return || frame.guest) {
            bool mapped;
            struct span span = look_up(locator, process, &frame, &mapped);
            *entry = (struct cached){frame.address, space, span, mapped ? locator->epoch : 0,
                                     frame.is_return};
            locator->misses++;
        }
        struct span span = entry->span;
        if (span.count > 1)
            GROW(locator->frames, locator->frame_capacity,
                 count + span.count + sample->chain_length);
        for (u32 i = 0; i < span.count; i++)
            locator->frames[count++] = span.first + i;
        size_t run =
            frame.guest ? 0
                        : take_callers(locator, space, sample, frame.next, locator->frames + count);
        frame.next += run;
        count += run;
    }
    *depth = count;
    return locator->frames;
}
