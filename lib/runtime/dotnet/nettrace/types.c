#include "runtime/dotnet/nettrace/types.h"

#include <stdlib.h>

enum {
    TAG_FIELDS_V2 = 2,
    FIELDS_MAX = 1024,
};

struct builder {
    struct events *events;
    struct event_type *type;
    struct buf text;
    bool names_first; /* the second version of the field list, which also has arrays */
};

static const char *keep(struct builder *builder, const char *text, size_t size)
{
    struct intern *strings = &builder->events->strings;
    u32 id = intern_add(strings, text, size);
    return intern_get(strings, id);
}

static const char *take_name(struct builder *builder, struct cursor *in)
{
    builder->text.size = 0;
    take_utf16(in, &builder->text);
    return keep(builder, buf_cstr(&builder->text), builder->text.size);
}

static size_t add_field(struct event_type *type, enum field_type field_type, const char *name)
{
    GROW(type->fields, type->field_capacity, type->field_count + 1);
    type->fields[type->field_count] = (struct field){field_type, name, 1};
    return type->field_count++;
}

static void take_fields(struct builder *builder, struct cursor *in, unsigned depth);

/* Returns the index of the field that it adds. */
static size_t take_type(struct builder *builder, struct cursor *in, unsigned depth)
{
    struct event_type *type = builder->type;
    u32 code = cursor_u32(in);
    size_t index = add_field(type, code <= FIELD_ARRAY ? (enum field_type)code : 0, "");
    if (depth >= FIELD_DEPTH_MAX || index >= FIELDS_MAX)
        cursor_fail(in);
    else if (code == FIELD_OBJECT)
        take_fields(builder, in, depth + 1);
    else if (code == FIELD_ARRAY)
        take_type(builder, in, depth + 1);
    type->fields[index].span = type->field_count - index;
    return index;
}

static void take_fields(struct builder *builder, struct cursor *in, unsigned depth)
{
    for (u32 count = cursor_u32(in); count && !in->bad; count--) {
        const char *name;
        size_t index;
        if (builder->names_first) {
            struct cursor field = cursor_slice(in, cursor_u32(in) - sizeof(u32));
            name = take_name(builder, &field);
            index = take_type(builder, &field, depth);
            if (field.bad)
                cursor_fail(in);
        } else {
            index = take_type(builder, in, depth);
            name = take_name(builder, in);
        }
        builder->type->fields[index].name = name;
    }
}

/* Fields that cannot be read cost only the fields: the events still count. */
static void take_description(struct builder *builder, struct cursor *in)
{
    take_fields(builder, in, 0);
    while (cursor_left(in)) {
        u32 size = cursor_u32(in);
        u8 kind = cursor_u8(in);
        struct cursor tag = cursor_slice(in, size);
        if (kind != TAG_FIELDS_V2)
            continue;
        builder->names_first = true;
        builder->type->field_count = 0;
        take_fields(builder, &tag, 0);
        if (tag.bad)
            cursor_fail(in);
    }
    if (in->bad)
        builder->type->field_count = 0;
}

static void describe_runtime_event(struct builder *builder)
{
    struct event_type *type = builder->type;
    const char *word = runtime_event_layout(type->id);
    if (!word || type->field_count)
        return;
    type->name = keep(builder, word, strcspn(word, " "));
    while ((word = strchr(word, ' '))) {
        size_t length = strcspn(++word, ":");
        add_field(type, runtime_field_type(word[length + 1]), keep(builder, word, length));
    }
}

static void free_type(struct event_type *type)
{
    if (type)
        free(type->fields);
    free(type);
}

bool types_add(struct events *events, struct cursor record)
{
    struct event_type *type = xcalloc(1, sizeof *type);
    struct builder builder = {.events = events, .type = type};
    u32 number = cursor_u32(&record);
    type->provider = take_name(&builder, &record);
    type->id = cursor_u32(&record);
    type->name = take_name(&builder, &record);
    type->of_runtime = strcmp(type->provider, RUNTIME_PROVIDER) == 0;
    cursor_take(&record, sizeof(u64) + 2 * sizeof(u32)); /* keywords, version and level */
    bool whole = !record.bad;
    take_description(&builder, &record);
    if (type->of_runtime)
        describe_runtime_event(&builder);
    buf_free(&builder.text);

    struct map_slot *slot = map_put(&events->types, number);
    free_type(slot->pointer);
    slot->pointer = type;
    return whole;
}

void types_free(struct events *events)
{
    MAP_EACH(slot, &events->types)
    {
        free_type(slot->pointer);
    }
    map_free(&events->types);
}
