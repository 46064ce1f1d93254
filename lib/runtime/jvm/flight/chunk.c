#include "runtime/jvm/flight/chunk.h"

#include <ctype.h>
#include <endian.h>
#include <stdlib.h>

#include "runtime/jvm/spelling.h"

enum {
    EVENT_METADATA,
    EVENT_CONSTANTS,
};

enum {
    VERSION_KNOWN = 2,
    STATE_FINISHED = 0,
    STATE_REWRITING = 255,
    FLAG_SHORT_NUMBERS = 1,
    CONSTANTS_MAX = 24 << 20, /* a JVM begins a new chunk at 12 MB */
    KEYS_MAX = 1 << 18,
    SAMPLES_MAX = 1 << 17, /* in one part */
    DEPTH_MAX = 2048,
    NAME_MAX_SIZE = 8192,
};

bool chunk_parse_header(const void *data, size_t size, struct chunk_header *header)
{
    struct cursor in = cursor_of(data, size);
    const void *magic = cursor_take(&in, 4);
    u16 major = be16toh(cursor_u16(&in));
    cursor_u16(&in);
    header->size = be64toh(cursor_u64(&in));
    cursor_array(&in, 2, sizeof(u64)); /* where the last constants and types are */
    header->start_wall_ns = be64toh(cursor_u64(&in));
    cursor_u64(&in); /* its duration */
    header->start_ticks = be64toh(cursor_u64(&in));
    header->ticks_per_second = be64toh(cursor_u64(&in));
    u8 state = cursor_u8(&in);
    cursor_u16(&in);
    u8 flags = cursor_u8(&in);
    header->is_finished = state == STATE_FINISHED;
    return !in.bad && memcmp(magic, "FLR", 4) == 0 && major == VERSION_KNOWN &&
           state != STATE_REWRITING && flags & FLAG_SHORT_NUMBERS && header->ticks_per_second;
}

static const struct flight_type *type_numbered(const struct chunk *chunk, u64 id)
{
    return map_get(&chunk->types.by_id, id);
}

static bool take_types(struct chunk *chunk, struct cursor in)
{
    static const char *const names[CHUNK_POOLS] = {"jdk.types.StackTrace", "jdk.types.Method",
                                                   "java.lang.Class", "jdk.types.Symbol",
                                                   "java.lang.Thread"};
    bool whole = flight_types_read(&chunk->types, in);
    memset(chunk->pool_types, 0, sizeof chunk->pool_types);
    MAP_EACH(slot, &chunk->types.by_id)
    {
        const struct flight_type *type = slot->pointer;
        for (size_t pool = 0; pool < CHUNK_POOLS; pool++)
            if (strcmp(type->name, names[pool]) == 0)
                chunk->pool_types[pool] = type;
    }
    return whole;
}

static bool take_pool(struct chunk *chunk, struct cursor *in)
{
    const struct flight_type *type = type_numbered(chunk, flight_number(in));
    size_t pool = 0;
    while (pool < CHUNK_POOLS && chunk->pool_types[pool] != type)
        pool++;
    for (u64 count = flight_number(in); count && !in->bad; count--) {
        u64 key = flight_number(in);
        const u8 *value = in->at;
        flight_skip(&chunk->types, type, in);
        if (pool == CHUNK_POOLS || in->bad || map_find(&chunk->pools[pool], key))
            continue;
        size_t size = (size_t)(in->at - value);
        if (chunk->constants.size + size > CONSTANTS_MAX || chunk->pools[pool].count == KEYS_MAX)
            return false;
        map_put(&chunk->pools[pool], key)->number = (u64)size << 32 | chunk->constants.size;
        buf_add(&chunk->constants, value, size);
    }
    return !in->bad;
}

static bool take_constants(struct chunk *chunk, struct cursor in)
{
    for (int i = 0; i < 3; i++)
        flight_number(&in); /* its time, its duration, and the way to the one before */
    cursor_u8(&in);         /* why it was written */
    for (u64 count = flight_number(&in); count; count--)
        if (!take_pool(chunk, &in))
            return false;
    return !in.bad;
}

/* An event or a constant. One that is missing has no type. */
struct value {
    const struct flight_type *type;
    struct cursor bytes;
};

static struct cursor field_of(const struct chunk *chunk, struct value value, const char *name)
{
    return flight_field(&chunk->types, value.type, value.bytes, name, NULL);
}

static u64 number_of(const struct chunk *chunk, struct value value, const char *name)
{
    struct cursor in = field_of(chunk, value, name);
    return flight_number(&in);
}

static struct value look_up(const struct chunk *chunk, enum chunk_pool pool, u64 key)
{
    const struct map_slot *slot = map_find(&chunk->pools[pool], key);
    if (!slot)
        return (struct value){NULL, cursor_of(NULL, 0)};
    return (struct value){chunk->pool_types[pool],
                          cursor_of(chunk->constants.data + (u32)slot->number, slot->number >> 32)};
}

static struct value follow(const struct chunk *chunk, struct value from, const char *name,
                           enum chunk_pool pool)
{
    return look_up(chunk, pool, number_of(chunk, from, name));
}

static bool read_symbol(const struct chunk *chunk, struct value from, const char *name,
                        struct buf *out)
{
    struct cursor in = field_of(chunk, follow(chunk, from, name, POOL_OF_SYMBOLS), "string");
    if (cursor_left(&in) > NAME_MAX_SIZE)
        return false;
    flight_string(&in, out);
    return !in.bad && out->size && !memchr(out->data, 0, out->size);
}

/* As the JVM has it inside. To a hidden class's "Name+0xADDRESS" a recording adds a hash, and later
 * versions put another mark for the plus. */
static bool read_class(const struct chunk *chunk, struct value class, struct buf *out)
{
    if (!read_symbol(chunk, class, "name", out))
        return false;
    struct cursor hidden = field_of(chunk, class, "hidden");
    char *name = buf_cstr(out), *address = NULL;
    for (char *at = name + 1; (at = strstr(at, "0x")); at++)
        address = strchr("+./", at[-1]) ? at : address;
    if (!address || !cursor_u8(&hidden))
        return true;
    address[-1] = '+';
    for (address += 2; isxdigit((u8)*address);)
        address++;
    out->size = (size_t)(address - name);
    return true;
}

/* 0 if its name is not in the chunk. */
static u64 address_of(struct chunk *chunk, u64 key)
{
    const struct map_slot *known = map_find(&chunk->addresses, key);
    if (known)
        return known->number;
    struct value method = look_up(chunk, POOL_OF_METHODS, key);
    struct buf holder = {0}, name = {0}, signature = {0}, whole = {0};
    u64 address = 0;
    if (read_class(chunk, follow(chunk, method, "type", POOL_OF_CLASSES), &holder) &&
        read_symbol(chunk, method, "name", &name) &&
        read_symbol(chunk, method, "descriptor", &signature) &&
        jvm_spell_method(&whole, buf_cstr(&holder), buf_cstr(&name), buf_cstr(&signature)))
        address = map_put(&chunk->addresses, key)->number =
            chunk->sink->make_up(chunk->sink->context, buf_cstr(&whole));
    buf_free(&holder);
    buf_free(&name);
    buf_free(&signature);
    buf_free(&whole);
    return address;
}

/* It stops at a method that has no name, so that no caller is skipped. */
static void read_stack(struct chunk *chunk, struct value stack, u64 callers[DEPTH_MAX],
                       struct allocation *allocation)
{
    u64 id = 0;
    struct cursor truncated = field_of(chunk, stack, "truncated");
    struct value frame = {.bytes =
                              flight_field(&chunk->types, stack.type, stack.bytes, "frames", &id)};
    frame.type = type_numbered(chunk, id);
    u64 count = flight_number(&frame.bytes);
    while (allocation->depth < MIN(count, DEPTH_MAX) &&
           (callers[allocation->depth] = address_of(chunk, number_of(chunk, frame, "method")))) {
        allocation->depth++;
        flight_skip(&chunk->types, frame.type, &frame.bytes);
    }
    allocation->callers = callers;
    allocation->is_cut = frame.bytes.bad || allocation->depth < count || cursor_u8(&truncated);
}

static u64 wall_time(const struct chunk_header *header, u64 ticks)
{
    u64 since = saturating_less(ticks, header->start_ticks), rate = header->ticks_per_second;
    return header->start_wall_ns + since / rate * NS_PER_SECOND +
           since % rate * NS_PER_SECOND / rate;
}

static void take_sample(struct chunk *chunk, struct value event)
{
    u64 callers[DEPTH_MAX];
    struct buf class = {0}, type = {0};
    struct value thread = follow(chunk, event, "eventThread", POOL_OF_THREADS);
    struct allocation allocation = {
        .time = wall_time(&chunk->header, number_of(chunk, event, "startTime")),
        .thread = (pid_t)(number_of(chunk, thread, "osThreadId") & INT32_MAX),
        .bytes = number_of(chunk, event, "weight"),
    };
    if (read_class(chunk, follow(chunk, event, "objectClass", POOL_OF_CLASSES), &class) &&
        jvm_spell_class(&type, buf_cstr(&class)))
        allocation.type = buf_cstr(&type);
    read_stack(chunk, follow(chunk, event, "stackTrace", POOL_OF_STACKS), callers, &allocation);
    chunk->sink->take(chunk->sink->context, &allocation);
    buf_free(&class);
    buf_free(&type);
}

/* False at the end, and with `in` bad at an event that is cut short. */
static bool next_event(struct cursor *in, u64 *id, struct cursor *event)
{
    struct cursor front = *in;
    if (!cursor_left(in))
        return false;
    *event = cursor_slice(in, flight_number(&front));
    flight_number(event);
    *id = flight_number(event);
    if (event->bad)
        cursor_fail(in);
    return !in->bad;
}

static bool take_each(struct chunk *chunk, struct cursor in, u64 wanted,
                      bool (*take)(struct chunk *chunk, struct cursor event))
{
    struct cursor event;
    for (u64 id; next_event(&in, &id, &event);)
        if (id == wanted && !take(chunk, event))
            return false;
    return !in.bad;
}

struct timed {
    u64 ticks;
    struct value event;
};

static int by_time(const void *left, const void *right)
{
    const struct timed *a = left, *b = right;
    return (a->ticks > b->ticks) - (a->ticks < b->ticks);
}

/* A thread's buffer may be written before the older ones that it has filled. */
static bool take_samples(struct chunk *chunk, struct cursor in)
{
    struct timed *samples = NULL;
    size_t count = 0, capacity = 0;
    struct value event;
    for (u64 id; count < SAMPLES_MAX && next_event(&in, &id, &event.bytes);) {
        event.type = id > EVENT_CONSTANTS ? type_numbered(chunk, id) : NULL;
        if (!event.type || strcmp(event.type->name, "jdk.ObjectAllocationSample") != 0)
            continue;
        GROW(samples, capacity, count + 1);
        samples[count++] = (struct timed){number_of(chunk, event, "startTime"), event};
    }
    if (count)
        qsort(samples, count, sizeof *samples, by_time);
    for (size_t i = 0; i < count; i++)
        take_sample(chunk, samples[i].event);
    free(samples);
    return count < SAMPLES_MAX;
}

/* An event may come before the constants that it names, and those before their types. */
bool chunk_read(struct chunk *chunk, const void *data, size_t size)
{
    struct cursor in = cursor_of(data, size);
    return take_each(chunk, in, EVENT_METADATA, take_types) &&
           take_each(chunk, in, EVENT_CONSTANTS, take_constants) && take_samples(chunk, in);
}

void chunk_free(struct chunk *chunk)
{
    flight_types_free(&chunk->types);
    for (size_t pool = 0; pool < CHUNK_POOLS; pool++)
        map_free(&chunk->pools[pool]);
    buf_free(&chunk->constants);
    map_free(&chunk->addresses);
    *chunk = (struct chunk){0};
}
