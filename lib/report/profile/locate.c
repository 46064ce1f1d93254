#include "report/profile/locate.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "report/profile/nameless.h"
#include "report/profile/scripts.h"
#include "runtime/names/address.h"

/* The cache grows as it misses: a few addresses spread over a large one would miss the TLB. */
enum {
    CACHE_BITS_FIRST = 12,
    CACHE_BITS_LEAN = 12,
    CACHE_BITS_MAX = 16,
    MISSES_AN_ENTRY = 4,
};

/* The locations at one address: consecutive ones, since inlined frames are added together. */
struct span {
    u32 first;
    u32 count;
};

/* Its key is the address, mixed with all else that its meaning depends on: see salt_of. */
struct cached {
    u64 key;
    u32 first; /* as in a span */
    u16 count;
    u16 is_trap;
};

struct locator {
    struct profile *profile;
    struct symbolizer *symbolizer;
    const struct process *kernel;
    const struct load_options *options;
    struct nameless nameless;
    struct intern span_keys; /* ids are indexes into `spans` */
    struct span *spans;
    size_t span_capacity;
    struct intern mapping_keys;
    size_t first_mapping;
    u32 *frames;
    size_t frame_capacity;
    u32 epoch; /* of the cache */
    struct cached *cache;
    u32 cache_bits;
    size_t misses;
    u32 released_by; /* that location, plus one */
};

static void resize_cache(struct locator *locator, u32 bits)
{
    free(locator->cache);
    locator->cache = xcalloc((size_t)1 << bits, sizeof *locator->cache);
    locator->cache_bits = bits;
    locator->misses = 0;
}

struct locator *locator_new(struct profile *profile, struct tasks *tasks,
                            const struct load_options *options)
{
    struct locator *locator = xcalloc(1, sizeof *locator);
    locator->profile = profile;
    locator->symbolizer = symbolizer_new(tasks, &options->symbols);
    locator->kernel = tasks_kernel(tasks);
    locator->options = options;
    locator->nameless.store = options->symbols.store;
    locator->first_mapping = profile->mapping_count;
    resize_cache(locator, CACHE_BITS_FIRST);
    return locator;
}

void locator_free(struct locator *locator)
{
    symbolizer_free(locator->symbolizer);
    nameless_free(&locator->nameless);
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

/* A version begins with a capital, and "@plt" is none. NULL if there is no version. */
static char *without_version(const char *name)
{
    size_t bare = strcspn(name, "@"), marks = strspn(name + bare, "@");
    const char *version = name + bare + marks;
    if (!bare || !marks || (marks == 1 && !isupper((u8)*version)) || strpbrk(version, " ("))
        return NULL;
    return xformat("%.*s%s", (int)bare, name, version + strcspn(version, "@"));
}

static u32 function_of(const struct locator *locator, const struct symbol *symbol, bool kernel,
                       u64 start, u32 line)
{
    struct profile *profile = locator->profile;
    const char *name = symbol->name && *symbol->name ? symbol->name : NULL;
    char *bare = name && symbol->kind == CODE_NATIVE && locator->options->drops_versions
                     ? without_version(name)
                     : NULL;
    char *module = module_name(symbol);
    enum frame_kind kind = kernel                     ? FRAME_KERNEL
                           : symbol->kind == CODE_JIT ? FRAME_JIT
                                                      : FRAME_NATIVE;
    u32 function = scripts_function(profile,
                                    (struct profile_function){.name = bare ? bare : name,
                                                              .start = start,
                                                              .module = module,
                                                              .file = symbol->file,
                                                              .line = symbol->line,
                                                              .kind = kind},
                                    symbol->module, line);
    free(module);
    free(bare);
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

static u32 script_line(const struct locator *locator, const struct frames *frame)
{
    return locator->options->symbols.lines ? made_up_line(frame->address) : 0;
}

static struct span add_locations(struct locator *locator, const struct process *process,
                                 const struct frames *frame, struct place place, u64 start)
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
        location.function =
            function_of(locator, symbol, frame->kernel, start, script_line(locator, frame));
        location.inlined = symbol->inlined_in != NULL;
        *PROFILE_APPEND(profile, location) = location;
    }
    return span;
}

/* Where interrupts and faults enter the kernel of x86-64, and of arm64. The next frame made no
 * call, and may stand at its function's first byte. */
static bool is_trap(const char *name)
{
    return name && (starts_with(name, "asm_") || starts_with(name, "el1h_64_")) &&
           !ends_with(name, "_handler");
}

static struct cached look_up(struct locator *locator, const struct process *process,
                             const struct frames *frame, u64 salted)
{
    static const struct symbol guest = {.index = UINT32_MAX, .module = "[guest]"};
    struct place place = {&guest, 0, 0};
    if (!frame->guest)
        place = symbolize(locator->symbolizer, process, frame->address - frame->is_return,
                          frame->kernel);

    bool splits = locator->options->splits_nameless && place.symbol->kind == CODE_NATIVE &&
                  !place.symbol->name && place.symbol->image->kind != IMAGE_VDSO;
    u64 start =
        splits ? nameless_start(&locator->nameless, &place.symbol->image->id, place.file_offset)
               : 0;
    u64 key[] = {(u64)place.symbol->index << 1 | frame->kernel, start + script_line(locator, frame),
                 frame->address, place.file_offset};
    bool own = locator->options->addresses >= (place.symbol->name ? ADDRESS_EACH : ADDRESS_UNNAMED);
    u32 known = locator->span_keys.count;
    u32 id = intern_add(&locator->span_keys, key, own ? sizeof key : 2 * sizeof *key);
    if (id == known) {
        GROW(locator->spans, locator->span_capacity, (size_t)id + 1);
        locator->spans[id] =
            add_locations(locator, frame->kernel ? locator->kernel : process, frame, place, start);
    }
    /* A mapping that fills a hole does not change the generation. */
    return (struct cached){.key = place.symbol->kind == CODE_UNMAPPED || frame->guest ? 0 : salted,
                           .first = locator->spans[id].first,
                           .count = (u16)locator->spans[id].count,
                           .is_trap = frame->kernel && is_trap(place.symbol->name)};
}

static u64 scramble(u64 value)
{
    value = (value + 1) * GOLDEN_RATIO;
    value = (value ^ value >> 32) * GOLDEN_RATIO;
    return value ^ value >> 32;
}

/* For return addresses. It changes whenever an address that was mapped may mean something else. */
static u64 salt_of(const struct locator *locator, const struct process *process)
{
    return scramble(scramble((u64)process->generation << 32 | process->index) + locator->epoch);
}

static struct cached *entry_for(const struct locator *locator, u64 key)
{
    return &locator->cache[key * GOLDEN_RATIO >> (64 - locator->cache_bits)];
}

/* Nearly every frame is a known caller with one location. Takes a run of those, and counts it. */
static size_t take_callers(const struct locator *locator, u64 salt, const struct sample *sample,
                           size_t from, u32 *restrict out)
{
    size_t count = 0;
    for (size_t left = sample->chain_length - from; count < left; count++) {
        u64 key = u64_at(sample->chain, from + count) ^ salt;
        const struct cached *entry = entry_for(locator, key);
        if (entry->key != key || entry->count != 1 || entry->is_trap)
            break;
        out[count] = entry->first;
    }
    return count;
}

/* See EVENT_LOCKED. */
static bool follows_holder(const struct frames *frame)
{
    return !frame->is_return && frame->given > 1 && frame->next >= 3 &&
           u64_at(frame->sample->chain, frame->next - 2) == PERF_CONTEXT_USER &&
           u64_at(frame->sample->chain, frame->next - 3) == PERF_CONTEXT_USER;
}

static u32 released_by(struct locator *locator)
{
    struct profile *profile = locator->profile;
    if (!locator->released_by) {
        u32 function = profile_function(
            profile, (struct profile_function){.name = "[released by]", .module = "[lock]"});
        *PROFILE_APPEND(profile, location) =
            (struct profile_location){.function = function, .mapping = PROFILE_NONE};
        locator->released_by = (u32)profile->location_count;
    }
    return locator->released_by - 1;
}

const u32 *locator_frames(struct locator *locator, const struct process *process,
                          const struct sample *sample, size_t *depth)
{
    const u64 salts[] = {salt_of(locator, process), salt_of(locator, locator->kernel)};
    size_t count = 0;
    bool after_trap = false;
    if (locator->misses > (size_t)MISSES_AN_ENTRY << locator->cache_bits &&
        locator->cache_bits < (backlog_is_limited() ? CACHE_BITS_LEAN : CACHE_BITS_MAX))
        resize_cache(locator, locator->cache_bits + 1);
    GROW(locator->frames, locator->frame_capacity, sample->chain_length + 1);
    for (struct frames frame = frames_of(sample); frames_next(&frame);) {
        if (follows_holder(&frame))
            locator->frames[count++] = released_by(locator);
        frame.is_return &= !after_trap;
        u64 salt = salts[frame.kernel];
        u64 key = frame.address ^ (frame.is_return ? salt : salt * GOLDEN_RATIO);
        struct cached *entry = entry_for(locator, key);
        if (entry->key != key || !key || frame.guest) {
            *entry = look_up(locator, process, &frame, key);
            locator->misses++;
        }
        if (entry->count > 1)
            GROW(locator->frames, locator->frame_capacity,
                 count + entry->count + sample->chain_length);
        for (u32 i = 0; i < entry->count; i++)
            locator->frames[count++] = entry->first + i;
        after_trap = entry->is_trap;
        if (frame.guest || after_trap)
            continue;
        size_t run = take_callers(locator, salt, sample, frame.next, locator->frames + count);
        frame.next += run;
        count += run;
    }
    *depth = count;
    return locator->frames;
}
