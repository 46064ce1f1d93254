#include "runtime/jvm/flight/types.h"

#include <stdlib.h>

#include "base/text.h"

enum {
    DEPTH_MAX = 8,
    METADATA_MAX = 1 << 20, /* the JDK's own takes 100 KB */
    FIELDS_MAX = 256,
};

enum encoding {
    STRING_NULL,
    STRING_EMPTY,
    STRING_IN_POOL,
    STRING_UTF8,
    STRING_UTF16,
    STRING_LATIN1,
};

u64 flight_number(struct cursor *in)
{
    u64 value = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        u8 byte = cursor_u8(in);
        value |= (u64)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    return value | (u64)cursor_u8(in) << 56;
}

void flight_string(struct cursor *in, struct buf *out)
{
    u8 encoding = cursor_u8(in);
    u64 length = encoding > STRING_EMPTY ? flight_number(in) : 0;
    if (encoding > STRING_LATIN1)
        cursor_fail(in);
    for (; encoding > STRING_IN_POOL && length && !in->bad; length--) {
        u32 unit = encoding == STRING_UTF16 ? (u16)flight_number(in) : cursor_u8(in);
        if (out && encoding == STRING_UTF8)
            buf_u8(out, (u8)unit);
        else if (out)
            utf8_add(out, unit);
    }
}

/* The metadata is a tree of elements, whose names and attributes are indices into `strings`. */
struct tree {
    struct flight_types *types;
    struct cursor in;
    const char **strings;
    u64 string_count;
};

struct attributes {
    const char *name;
    u64 id;
    struct flight_field field;
};

static const char *take_word(struct tree *tree)
{
    u64 index = flight_number(&tree->in);
    if (index < tree->string_count)
        return tree->strings[index];
    cursor_fail(&tree->in);
    return "";
}

static struct attributes take_attributes(struct tree *tree)
{
    struct attributes all = {.name = ""};
    for (u64 count = flight_number(&tree->in); count && !tree->in.bad; count--) {
        const char *key = take_word(tree), *value = take_word(tree);
        if (strcmp(key, "name") == 0)
            all.name = value;
        else if (strcmp(key, "id") == 0)
            parse_u64(value, &all.id);
        else if (strcmp(key, "class") == 0)
            parse_u64(value, &all.field.type);
        else if (strcmp(key, "constantPool") == 0)
            all.field.is_constant = strcmp(value, "true") == 0;
        else if (strcmp(key, "dimension") == 0)
            all.field.is_array = strcmp(value, "0") != 0;
    }
    all.field.name = all.name;
    return all;
}

static struct flight_type *add_type(struct flight_types *types, u64 id, const char *name)
{
    static const struct flight_type primitives[] = {
        {.name = "boolean", SHAPE_FIXED, 1},
        {.name = "byte", SHAPE_FIXED, 1},
        {.name = "float", SHAPE_FIXED, 4},
        {.name = "double", SHAPE_FIXED, 8},
        {.name = "char", .shape = SHAPE_NUMBER},
        {.name = "short", .shape = SHAPE_NUMBER},
        {.name = "int", .shape = SHAPE_NUMBER},
        {.name = "long", .shape = SHAPE_NUMBER},
        {.name = "java.lang.String", .shape = SHAPE_STRING},
    };
    struct flight_type type = {.name = name};
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        if (strcmp(name, primitives[i].name) == 0)
            type = primitives[i];
    struct map_slot *slot = map_put(&types->by_id, id);
    return slot->pointer ? NULL : (slot->pointer = xmemdup(&type, sizeof type));
}

/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it */
static void take_element(struct tree *tree, struct flight_type *parent, unsigned depth)
{
    const char *kind = take_word(tree);
    struct attributes attributes = take_attributes(tree);
    struct flight_type *type = NULL;
    if (depth > DEPTH_MAX || (parent && parent->field_count == FIELDS_MAX)) {
        cursor_fail(&tree->in);
    } else if (strcmp(kind, "class") == 0) {
        type = add_type(tree->types, attributes.id, attributes.name);
    } else if (parent && strcmp(kind, "field") == 0) {
        GROW(parent->fields, parent->field_capacity, parent->field_count + 1);
        parent->fields[parent->field_count++] = attributes.field;
    }
    for (u64 count = flight_number(&tree->in); count && !tree->in.bad; count--)
        take_element(tree, type, depth + 1);
}

bool flight_types_read(struct flight_types *types, struct cursor in)
{
    flight_types_free(types);
    for (int i = 0; i < 3; i++)
        flight_number(&in); /* its time, duration and serial number */
    u64 count = flight_number(&in);
    if (cursor_left(&in) > METADATA_MAX || count > cursor_left(&in))
        return false;
    struct tree tree = {types, in, xcalloc(count + 1, sizeof(char *)), count};
    struct buf text = {0};
    for (u64 i = 0; i < count; i++) {
        text.size = 0;
        flight_string(&tree.in, &text);
        u32 id = intern_string(&types->strings, buf_cstr(&text));
        tree.strings[i] = intern_get(&types->strings, id);
    }
    take_element(&tree, NULL, 0);
    buf_free(&text);
    free(tree.strings);
    return !tree.in.bad;
}

void flight_types_free(struct flight_types *types)
{
    MAP_EACH(slot, &types->by_id)
    {
        free(((struct flight_type *)slot->pointer)->fields);
        free(slot->pointer);
    }
    map_free(&types->by_id);
    intern_free(&types->strings);
    *types = (struct flight_types){0};
}

static void skip_field(const struct flight_types *types, const struct flight_field *field,
                       struct cursor *in, unsigned depth);

/* Every value takes a byte at least, so the work is bounded by the input.
 * NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it */
static void skip_value(const struct flight_types *types, const struct flight_type *type,
                       struct cursor *in, unsigned depth)
{
    if (!type || depth > DEPTH_MAX || (type->shape == SHAPE_FIELDS && !type->field_count))
        cursor_fail(in);
    else if (type->shape == SHAPE_NUMBER)
        flight_number(in);
    else if (type->shape == SHAPE_STRING)
        flight_string(in, NULL);
    else if (type->shape == SHAPE_FIXED)
        cursor_take(in, type->size);
    else
        for (size_t i = 0; i < type->field_count && !in->bad; i++)
            skip_field(types, &type->fields[i], in, depth + 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it */
static void skip_field(const struct flight_types *types, const struct flight_field *field,
                       struct cursor *in, unsigned depth)
{
    for (u64 count = field->is_array ? flight_number(in) : 1; count && !in->bad; count--) {
        if (field->is_constant)
            flight_number(in);
        else
            skip_value(types, map_get(&types->by_id, field->type), in, depth);
    }
}

void flight_skip(const struct flight_types *types, const struct flight_type *type,
                 struct cursor *in)
{
    skip_value(types, type, in, 0);
}

struct cursor flight_field(const struct flight_types *types, const struct flight_type *type,
                           struct cursor value, const char *name, u64 *of)
{
    for (size_t i = 0; type && i < type->field_count; i++) {
        if (strcmp(type->fields[i].name, name) == 0) {
            if (of)
                *of = type->fields[i].type;
            return value;
        }
        skip_field(types, &type->fields[i], &value, 0);
    }
    cursor_fail(&value);
    return value;
}
