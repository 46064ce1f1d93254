/* The types and the elements of objects in V8's heap. */
#include "runtime/node/read/v8.h"

enum {
    WEAK_BIT = 2,
    FIRST_SCRIPT_TYPE = 1024, /* from here on, maps are made at run time */
};

static bool is_object(u64 word)
{
    return word % WORD == 1 && word > UINT16_MAX && word >> 48 == 0;
}

static int type_in(struct reading *reading, u64 map)
{
    return memory_u16(&reading->memory, v8_address(map, v8_const(reading, MAP_TYPE)));
}

int v8_type_of_map(struct reading *reading, u64 map)
{
    if (!is_object(map))
        return -1;
    struct v8 *v8 = v8_of(reading);
    size_t slot = map / WORD % KNOWN_MAPS;
    if (v8->maps[slot].map == map)
        return v8->maps[slot].type;
    u64 meta = v8_word(reading, map, 0);
    if (!is_object(meta) || type_in(reading, meta) != v8_const(reading, TYPE_MAP))
        return -1;
    int type = type_in(reading, map);
    if (type < FIRST_SCRIPT_TYPE) {
        v8->maps[slot].map = map;
        v8->maps[slot].type = type;
    }
    return type;
}

int v8_type(struct reading *reading, u64 object)
{
    return is_object(object) ? v8_type_of_map(reading, v8_word(reading, object, 0)) : -1;
}

bool v8_is(struct reading *reading, u64 object, enum v8_constant type)
{
    int found = v8_type(reading, object);
    return found >= 0 && found == v8_const(reading, type);
}

bool v8_is_byte_array(struct reading *reading, u64 object)
{
    return v8_is(reading, object, TYPE_BYTE_ARRAY) ||
           v8_is(reading, object, TYPE_TRUSTED_BYTE_ARRAY);
}

u32 v8_length(struct reading *reading, u64 array)
{
    return (u32)MAX(v8_integer(v8_field(reading, array, ARRAY_LENGTH)), 0);
}

u64 v8_element(struct reading *reading, u64 array, s64 index)
{
    if (index < 0 || index >= v8_length(reading, array))
        return 0;
    u64 word = v8_word(reading, array, v8_const(reading, ARRAY_DATA) + index * WORD);
    return word & 1 ? word & ~(u64)WEAK_BIT : word;
}
