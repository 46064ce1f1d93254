/* Names a Method as HotSpot's perf map does: "void a.B.f(int, java.lang.String[])". */
#include "runtime/jvm/read/jvm.h"
#include "runtime/jvm/spelling.h"

enum {
    SYMBOL_SIZE_MAX = 8192
};

static bool read_symbol(struct reading *reading, u64 symbol, struct buf *out)
{
    u64 size = jvm_get(reading, symbol, SYMBOL_LENGTH);
    return size && size <= SYMBOL_SIZE_MAX &&
           memory_append(&reading->memory, symbol + jvm_field(reading, SYMBOL_BODY)->offset, size,
                         out) &&
           !memchr(out->data, 0, size);
}

static bool read_constant(struct reading *reading, u64 pool, u64 index, struct buf *out)
{
    u64 entries = pool + jvm_field(reading, SIZE_OF_POOL)->offset;
    return index && index < jvm_get(reading, pool, POOL_LENGTH) &&
           read_symbol(reading, memory_u64(&reading->memory, entries + index * sizeof(u64)), out);
}

static bool read_method(struct reading *reading, u64 address, struct method *method)
{
    struct buf holder = {0}, name = {0}, signature = {0}, whole = {0};
    u64 constant = jvm_get(reading, address, METHOD_CONST);
    u64 pool = jvm_get(reading, constant, CONST_POOL);
    u64 class = jvm_get(reading, pool, POOL_HOLDER);
    method->pool_cache = jvm_get(reading, pool, POOL_CACHE);
    bool read =
        !reading->memory.bad &&
        read_symbol(reading, jvm_get(reading, class, CLASS_NAME), &holder) &&
        read_constant(reading, pool, jvm_get(reading, constant, CONST_NAME), &name) &&
        read_constant(reading, pool, jvm_get(reading, constant, CONST_SIGNATURE), &signature) &&
        jvm_spell_method(&whole, buf_cstr(&holder), buf_cstr(&name), buf_cstr(&signature));
    if (read)
        method->function = reading_function(reading, buf_cstr(&whole));
    buf_free(&holder);
    buf_free(&name);
    buf_free(&signature);
    buf_free(&whole);
    return read;
}

const struct method *jvm_method(struct reading *reading, u64 address)
{
    struct reclaims *reclaims = &jvm_of(reading)->reclaims;
    if (!address || address % sizeof(u64) || address >= KEY_LIMIT)
        return NULL;
    struct method *known = reading_recall(reading, KEY_METHOD | address);
    if (!known || !lifetime_reaches(&known->lifetime, reclaims, reading)) {
        struct method now = {.lifetime = lifetime_begin(reclaims)};
        reading->memory.bad = false;
        if (!read_method(reading, address, &now))
            return NULL;
        reclaims_check(reclaims, reading);
        if (reading->memory.bad)
            return NULL;
        bool same = known && known->function == now.function;
        lifetime_settle(&now.lifetime, reading, reclaims->classes_freed,
                        same ? &known->lifetime : NULL);
        if (!known)
            known = reading_remember(reading, KEY_METHOD | address, sizeof *known);
        *known = now;
    }
    return reading->time >= known->lifetime.since ? known : NULL;
}
