/* Finds the blob that holds an address in the code cache. */
#include "base/text.h"
#include "runtime/jvm/read/jvm.h"

enum {
    SEGMENT_FREE = 0xff,
    HOPS_MAX = 4096,
    NAME_SIZE = 128,
    FRAME_WORDS_MAX = 1 << 16,
    SWEEPER_LAST_JDK = 19,
};

/* The sweeper frees code with no collection, but only after two passes over every stack. */
#define SWEEP_TIME_MIN (10 * NS_PER_MS)

const struct code_heap *jvm_heap_of(const struct jvm *jvm, u64 pc)
{
    for (size_t i = 0; i < jvm->heap_count; i++)
        if (pc >= jvm->heaps[i].start && pc < jvm->heaps[i].end)
            return &jvm->heaps[i];
    return NULL;
}

u64 jvm_blob_start(struct reading *reading, u64 pc)
{
    const struct code_heap *heap = jvm_heap_of(jvm_of(reading), pc);
    if (!heap)
        return 0;
    /* Each segment's byte says how far back to look for its block's first. */
    u64 segment = (pc - heap->start) >> heap->segment_shift;
    for (int hops = 0;; hops++) {
        u8 back = memory_u8(&reading->memory, heap->segment_map + segment);
        if (back == SEGMENT_FREE || back > segment || hops == HOPS_MAX || reading->memory.bad)
            return 0;
        if (!back)
            break;
        segment -= back;
    }
    u64 start =
        heap->start + (segment << heap->segment_shift) + jvm_field(reading, SIZE_OF_BLOCK)->offset;
    return start < KEY_LIMIT && pc - start < (u32)jvm_get(reading, start, BLOB_SIZE) ? start : 0;
}

bool jvm_blob_name(struct reading *reading, u64 start, char *name, size_t capacity)
{
    u64 block = start - jvm_field(reading, SIZE_OF_BLOCK)->offset;
    return jvm_get(reading, block, BLOCK_USED) == 1 &&
           memory_string(&reading->memory, jvm_get(reading, start, BLOB_NAME), name, capacity) &&
           *name;
}

static enum blob_kind kind_of(const char *name)
{
    if (strcmp(name, "nmethod") == 0)
        return BLOB_COMPILED;
    if (strcmp(name, "native nmethod") == 0)
        return BLOB_NATIVE;
    if (starts_with(name, "I2C/C2I adapters") || strcmp(name, "MethodHandles adapters") == 0)
        return BLOB_ADAPTER;
    if (strcmp(name, "vtable chunks") == 0 || strcmp(name, "InlineCacheBuffer") == 0)
        return BLOB_DISPATCH;
    return BLOB_STUB;
}

static bool read_blob(struct reading *reading, u64 start, struct blob *blob)
{
    char name[NAME_SIZE];
    struct lifetime lifetime = lifetime_begin(&jvm_of(reading)->reclaims);
    reading->memory.bad = false;
    if (!jvm_blob_name(reading, start, name, sizeof name))
        return false;
    s64 words = (s64)jvm_get(reading, start, BLOB_FRAME_SIZE);
    *blob = (struct blob){.lifetime = lifetime,
                          .start = start,
                          .read_at = lifetime.until,
                          .kind = kind_of(name),
                          .frame_size = words > 0 && words < FRAME_WORDS_MAX ? (u32)words * 8 : 0};
    if (blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE)
        blob->identity = jvm_get(reading, start, NMETHOD_COMPILE_ID) << 32 ^
                         jvm_get(reading, start, NMETHOD_METHOD);
    else
        blob->identity = blob->function = reading_function(reading, name);
    return !reading->memory.bad;
}

static bool is_fresh(struct reading *reading, struct blob *blob)
{
    bool may_be_swept = jvm_version(reading) <= SWEEPER_LAST_JDK && !blob->function &&
                        reading->time > blob->read_at + SWEEP_TIME_MIN && !reading->memory.gone;
    return lifetime_reaches(&blob->lifetime, &jvm_of(reading)->reclaims, reading) && !may_be_swept;
}

const struct blob *jvm_blob(struct reading *reading, u64 start)
{
    struct reclaims *reclaims = &jvm_of(reading)->reclaims;
    struct blob *known = reading_recall(reading, KEY_BLOB | start);
    if (!known || !is_fresh(reading, known)) {
        struct blob now;
        if (!read_blob(reading, start, &now))
            return known && reading->memory.gone && is_fresh(reading, known) ? known : NULL;
        bool same = known && known->identity == now.identity;
        if (!same)
            reclaims_check(reclaims, reading);
        if (reading->memory.bad)
            return NULL;
        lifetime_settle(&now.lifetime, reading, reclaims->code_freed,
                        same ? &known->lifetime : NULL);
        if (known && !same && jvm_version(reading) <= SWEEPER_LAST_JDK)
            now.lifetime.since = now.read_at;
        if (!known)
            known = reading_remember(reading, KEY_BLOB | start, sizeof *known);
        *known = now;
    }
    return reading->time >= known->lifetime.since ? known : NULL;
}

bool jvm_blob_remains(struct reading *reading, const struct blob *blob)
{
    struct blob now;
    memory_drop_copies(&reading->memory);
    return read_blob(reading, blob->start, &now) && now.identity == blob->identity;
}
