#include "runtime/dotnet/methods/decoder.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"
#include "runtime/dotnet/methods/loaded.h"

#define RUNDOWN_PROVIDER RUNTIME_PROVIDER "Rundown"

enum {
    MODULES_MAX = 8192,
    ASSEMBLY_NAME_MAX = 256,
    WORDS_MAX = 16 << 10,
    QUEUE_IN_MEMORY = 32 << 10,
    QUEUE_MAX = 256 << 20,
    LISTED_MAX = 1 << 18,
    COLLECTIBLE_MAX = 1 << 14,
    METHOD_GAP_MAX = 64, /* a header and padding */
};

/* The runtime's events, and those of its rundown with this added. */
enum {
    RUNDOWN = 1 << 16,
    METHOD_LOAD = 143,
    METHOD_UNLOAD = 144,
    MODULE_LOAD = 152,
    MODULE_UNLOAD = 153,
    ASSEMBLY_LOAD = 154,
    READY_TO_RUN_ENTRY = 159,
    METHOD_LISTED = RUNDOWN | 144,
    LISTING_END = RUNDOWN | 146,
    MODULE_LISTED = RUNDOWN | 154,
    ASSEMBLY_LISTED = RUNDOWN | 156,
};

enum {
    FLAG_DYNAMIC = 1,
    FLAG_COMPILED = 8,
    TIER_SHIFT = 7,
    ASSEMBLY_COLLECTIBLE = 8,
};

/* In the queue, the three strings of method_words follow it. */
struct queued {
    u64 time;
    u64 until; /* 0 if it stays */
    u64 start; /* 0 for the unloading of `module` */
    u64 module;
    u32 size; /* 0 for ReadyToRun code of unknown size */
    u32 token;
    u32 flags;
    u16 words_size;
    bool has_waited;
};

struct listing {
    u64 *hashes;
    size_t count, capacity;
    u64 last_time;
};

/* Code that goes with its module, and gets no event of its own then. */
struct collectible {
    u64 module, start, end;
};

struct method_decoder {
    dotnet_method_fn *take;
    void *context;
    bool lists_only;
    struct loaded *loaded;
    struct method_gaps gaps;
    struct map assembly_by_module;
    struct map name_by_assembly; /* 1 + its id in `names` */
    struct map flags_by_assembly;
    struct intern names;
    struct buf queue, text;
    int overflow; /* each full `queue` goes here, behind its size */
    u64 overflow_size;
    struct listing earlier, current;
    size_t new_count;
    struct collectible *collectibles;
    size_t collectible_count, collectible_capacity;
};

struct method_decoder *decoder_new(pid_t pid, bool lists_only, dotnet_method_fn *take,
                                   void *context)
{
    struct method_decoder decoder = {.take = take,
                                     .context = context,
                                     .lists_only = lists_only,
                                     .loaded = loaded_new(pid),
                                     .overflow = -1};
    return xmemdup(&decoder, sizeof decoder);
}

void decoder_free(struct method_decoder *decoder)
{
    if (decoder->overflow >= 0)
        close(decoder->overflow);
    loaded_free(decoder->loaded);
    map_free(&decoder->assembly_by_module);
    map_free(&decoder->name_by_assembly);
    map_free(&decoder->flags_by_assembly);
    intern_free(&decoder->names);
    buf_free(&decoder->queue);
    buf_free(&decoder->text);
    free(decoder->earlier.hashes);
    free(decoder->current.hashes);
    free(decoder->collectibles);
    free(decoder);
}

struct method_gaps *decoder_gaps(struct method_decoder *decoder)
{
    return &decoder->gaps;
}

static void spill(struct method_decoder *decoder)
{
    if (decoder->overflow < 0 && (decoder->overflow = open_scratch(NULL)) < 0)
        decoder->overflow = memfd_create("methods", MFD_CLOEXEC); /* no folder is writable */
    u32 size = (u32)decoder->queue.size;
    off_t at = (off_t)decoder->overflow_size;
    if (at < QUEUE_MAX && pwrite(decoder->overflow, &size, sizeof size, at) == sizeof size &&
        pwrite(decoder->overflow, decoder->queue.data, size, at + (off_t)sizeof size) == size)
        decoder->overflow_size += sizeof size + size;
    else
        decoder->gaps.lost++;
    decoder->queue.size = 0;
}

static void enqueue(struct method_decoder *decoder, const struct queued *method, const void *words)
{
    buf_add(&decoder->queue, method, sizeof *method);
    buf_add(&decoder->queue, words, method->words_size);
}

/* Into `text`. False if they are cut short, or too long for a name. */
static bool take_words(struct method_decoder *decoder, struct cursor *in, struct queued *method)
{
    decoder->text.size = 0;
    for (int i = 0; i < 3; i++) {
        take_utf16(in, &decoder->text);
        buf_u8(&decoder->text, 0);
    }
    method->words_size = (u16)decoder->text.size;
    return !in->bad && decoder->text.size <= WORDS_MAX;
}

static int compare_hashes(const void *a, const void *b)
{
    return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

/* Code of a module that has not been heard of counts too. */
static bool is_transient(const struct method_decoder *decoder, const struct queued *method,
                         const char *name)
{
    if (!(method->flags & FLAG_COMPILED) && !(method->flags & FLAG_DYNAMIC))
        return false;
    const struct map_slot *slot = map_find(&decoder->assembly_by_module, method->module);
    slot = slot ? map_find(&decoder->flags_by_assembly, slot->number) : NULL;
    return !slot || slot->number & ASSEMBLY_COLLECTIBLE ||
           (method->flags & FLAG_DYNAMIC && !starts_with(name, "IL_STUB_"));
}

/* Whether a listed method is news. Where nothing tells when a transient method gives its address to
 * another, it is known to be there only between two listings that both have it. */
static bool is_worth_telling(struct method_decoder *decoder, struct cursor payload,
                             struct queued *method)
{
    if (!decoder->lists_only)
        return ++decoder->new_count;
    struct listing *current = &decoder->current;
    const struct listing *earlier = &decoder->earlier;
    u64 hash = XXH64(payload.at, cursor_left(&payload), 0);
    bool is_known = earlier->count &&
                    bsearch(&hash, earlier->hashes, earlier->count, sizeof hash, compare_hashes);
    if (current->count < LISTED_MAX) {
        GROW(current->hashes, current->capacity, current->count + 1);
        current->hashes[current->count++] = hash;
    }
    current->last_time = MAX(current->last_time, method->time);
    decoder->new_count += !is_known;
    const char *type = buf_cstr(&decoder->text);
    if (!is_known || !is_transient(decoder, method, type + strlen(type) + 1))
        return !is_known;
    method->until = method->time;
    method->time = earlier->last_time + 1;
    return true;
}

static void take_method(struct method_decoder *decoder, u32 kind, u64 time, struct cursor payload)
{
    struct cursor in = payload;
    struct queued method = {.time = time};
    cursor_u64(&in); /* its id */
    method.module = cursor_u64(&in);
    method.start = cursor_u64(&in);
    method.size = cursor_u32(&in);
    method.token = cursor_u32(&in);
    method.flags = cursor_u32(&in);
    if (in.bad || !method.start || !method.size || method.start + method.size < method.start)
        return;
    if (kind == METHOD_UNLOAD || !take_words(decoder, &in, &method))
        method.words_size = 0;
    if (kind != METHOD_LISTED || (method.words_size && is_worth_telling(decoder, payload, &method)))
        enqueue(decoder, &method, decoder->text.data);
}

static void take_entry_point(struct method_decoder *decoder, u64 time, struct cursor in)
{
    struct queued method = {.time = time};
    cursor_u64(&in);
    if (take_words(decoder, &in, &method) && (method.start = cursor_u64(&in)))
        enqueue(decoder, &method, decoder->text.data);
}

/* A table that is full still learns that an id has a new meaning. */
static void put_bounded(struct map *map, u64 key, u64 value)
{
    if (map->count < MODULES_MAX || map_find(map, key))
        map_put(map, key)->number = value;
}

static u32 take_assembly_flags(struct cursor *in, u64 *assembly)
{
    *assembly = cursor_u64(in);
    cursor_take(in, 2 * sizeof(u64)); /* its domain and binding */
    return cursor_u32(in);
}

bool decoder_tells_of_unloading(const struct event *event)
{
    struct cursor in = event->payload;
    u64 assembly;
    u32 id = event->type->of_runtime ? event->type->id : 0;
    return id == MODULE_UNLOAD ||
           (id == ASSEMBLY_LOAD && take_assembly_flags(&in, &assembly) & ASSEMBLY_COLLECTIBLE);
}

static void take_assembly(struct method_decoder *decoder, struct cursor in)
{
    u64 assembly;
    u32 flags = take_assembly_flags(&in, &assembly);
    put_bounded(&decoder->flags_by_assembly, assembly, flags);
    decoder->text.size = 0;
    take_utf16(&in, &decoder->text);
    const char *name = buf_cstr(&decoder->text), *end = strstr(name, ", Version=");
    size_t size = MIN(end ? (size_t)(end - name) : strlen(name), (size_t)ASSEMBLY_NAME_MAX);
    u32 id = decoder->names.count < MODULES_MAX ? intern_add(&decoder->names, name, size)
                                                : intern_find(&decoder->names, name, size);
    if (!in.bad)
        put_bounded(&decoder->name_by_assembly, assembly, (u32)(id + 1));
}

static void take_event(struct method_decoder *decoder, struct method_stream *stream,
                       const struct event *event)
{
    bool of_rundown = strcmp(event->type->provider, RUNDOWN_PROVIDER) == 0;
    if ((!of_rundown && !event->type->of_runtime) || event->type->id >= RUNDOWN)
        return;
    u32 kind = event->type->id | (of_rundown ? RUNDOWN : 0);
    u64 time = stream->trace.start + event->time;
    struct cursor in = event->payload;
    if (kind == METHOD_LOAD || kind == METHOD_UNLOAD || kind == METHOD_LISTED) {
        take_method(decoder, kind, time, in);
    } else if (kind == READY_TO_RUN_ENTRY) {
        take_entry_point(decoder, time, in);
    } else if (kind == ASSEMBLY_LOAD || kind == ASSEMBLY_LISTED) {
        take_assembly(decoder, in);
    } else if (kind == MODULE_LOAD || kind == MODULE_LISTED) {
        u64 module = cursor_u64(&in);
        put_bounded(&decoder->assembly_by_module, module, cursor_u64(&in));
        loaded_expect_more(decoder->loaded);
    } else if (kind == MODULE_UNLOAD) {
        enqueue(decoder, &(struct queued){.time = time, .module = cursor_u64(&in)}, "");
    }
    stream->has_unloaded |= kind == METHOD_UNLOAD || kind == MODULE_UNLOAD;
    stream->has_ended_listing |= kind == LISTING_END;
    if (decoder->queue.size >= QUEUE_IN_MEMORY)
        spill(decoder);
}

int decoder_read(struct method_decoder *decoder, struct method_stream *stream, struct error *err)
{
    const struct events *events = &stream->trace.events;
    struct block block;
    int status;
    while ((status = live_trace_next(&stream->trace, &block, &decoder->gaps.lost, err)) > 0)
        for (size_t i = 0; i < events->batch_count; i++)
            take_event(decoder, stream, &events->batch[i]);
    return status;
}

size_t decoder_end_listing(struct method_decoder *decoder)
{
    free(decoder->earlier.hashes);
    decoder->earlier = decoder->current;
    decoder->current = (struct listing){0};
    if (decoder->earlier.count)
        qsort(decoder->earlier.hashes, decoder->earlier.count, sizeof(u64), compare_hashes);
    size_t count = decoder->new_count;
    decoder->new_count = 0;
    return count;
}

static const char *assembly_of(const struct method_decoder *decoder, u64 module)
{
    const struct map_slot *slot = map_find(&decoder->assembly_by_module, module);
    slot = slot ? map_find(&decoder->name_by_assembly, slot->number) : NULL;
    return slot && slot->number ? intern_get(&decoder->names, (u32)slot->number - 1) : NULL;
}

static const char *tier_of(const struct queued *method)
{
    static const char *const tiers[] = {
        "",
        "[MinOptJitted]",
        "[Optimized]",
        "[QuickJitted]",
        "[OptimizedTier1]",
        "[OptimizedTier1OSR]",
        "[InstrumentedTier]",
        "[InstrumentedTierOptimized]",
    };
    return method->flags & FLAG_COMPILED ? tiers[method->flags >> TIER_SHIFT & 7] : "[PreJIT]";
}

static void pass_on_gap(struct method_decoder *decoder, u64 time, u64 start, u64 size)
{
    decoder->take(decoder->context, &(struct dotnet_method){time, start, size, NULL, false});
}

/* False if there is no room. */
static bool remember_collectible(struct method_decoder *decoder, const struct queued *method)
{
    size_t count = decoder->collectible_count;
    struct collectible *last = count ? &decoder->collectibles[count - 1] : NULL;
    if (last && last->module == method->module && method->start >= last->end &&
        method->start - last->end <= METHOD_GAP_MAX) {
        last->end = method->start + method->size;
        return true;
    }
    if (count == COLLECTIBLE_MAX)
        return false;
    GROW(decoder->collectibles, decoder->collectible_capacity, count + 1);
    decoder->collectibles[decoder->collectible_count++] =
        (struct collectible){method->module, method->start, method->start + method->size};
    return true;
}

static void unload_module(struct method_decoder *decoder, u64 module, u64 time)
{
    size_t kept = 0;
    for (size_t i = 0; i < decoder->collectible_count; i++) {
        struct collectible code = decoder->collectibles[i];
        if (code.module == module)
            pass_on_gap(decoder, time, code.start, code.end - code.start);
        else
            decoder->collectibles[kept++] = code;
    }
    decoder->collectible_count = kept;
}

static void pass_on(struct method_decoder *decoder, struct queued method, struct cursor text,
                    bool last)
{
    const void *raw = text.at;
    struct method_words words;
    words.type = cursor_string(&text);
    words.name = cursor_string(&text);
    words.signature = cursor_string(&text);
    if (text.bad) {
        pass_on_gap(decoder, method.time, method.start, method.size);
        return;
    }
    const char *assembly = assembly_of(decoder, method.module);
    struct buf *name = &decoder->text;
    u32 size = method.size;
    if (!size)
        size = loaded_spell_code(decoder->loaded, method.start, &words, name);
    if (!(method.size ? assembly != NULL : size) && !last && !method.has_waited &&
        decoder->queue.size < QUEUE_IN_MEMORY) {
        method.has_waited = true;
        enqueue(decoder, &method, raw);
        return;
    }
    decoder->gaps.unsized += !size;
    if (!size)
        return;
    bool transient = is_transient(decoder, &method, words.name);
    bool goes_unreported = transient && method.size && !(method.flags & FLAG_DYNAMIC);
    if (decoder->lists_only ? transient && !method.until
                            : goes_unreported && !remember_collectible(decoder, &method))
        return;
    if (method.size)
        loaded_spell(decoder->loaded, assembly, method.token, &words, name);
    buf_puts(name, tier_of(&method));
    if (method.until)
        pass_on_gap(decoder, method.time - 1, method.start, size);
    decoder->take(decoder->context, &(struct dotnet_method){method.time, method.start, size,
                                                            buf_cstr(name), transient});
    if (method.until)
        pass_on_gap(decoder, method.until, method.start, size);
}

static void pass_on_all(struct method_decoder *decoder, const struct buf *queue, bool last)
{
    for (struct cursor in = cursor_of(queue->data, queue->size); cursor_left(&in);) {
        struct queued method;
        cursor_copy(&in, &method, sizeof method);
        if (method.start)
            pass_on(decoder, method, cursor_slice(&in, method.words_size), last);
        else
            unload_module(decoder, method.module, method.time);
    }
}

void decoder_drain(struct method_decoder *decoder, bool last)
{
    struct buf newest = decoder->queue, part = {0};
    decoder->queue = (struct buf){0};
    u32 size;
    for (u64 at = 0; at < decoder->overflow_size; at += sizeof size + size) {
        part.size = 0;
        if (pread_all(decoder->overflow, &size, sizeof size, at) < 0 ||
            pread_all(decoder->overflow, buf_extend(&part, size), size, at + sizeof size) < 0) {
            decoder->gaps.lost++;
            break;
        }
        pass_on_all(decoder, &part, last);
    }
    if (decoder->overflow >= 0)
        close(decoder->overflow);
    decoder->overflow = -1;
    decoder->overflow_size = 0;
    pass_on_all(decoder, &newest, last);
    buf_free(&newest);
    buf_free(&part);
}
