#include "runtime/dotnet/nettrace/sources.h"

#include <ctype.h>

#include "base/cursor.h"
#include "base/text.h"
#include "runtime/dotnet/methods/image.h"

enum table {
    TABLE_MODULE = 0x00,
    TABLE_TYPE_REF = 0x01,
    TABLE_TYPE_DEF = 0x02,
    TABLE_FIELD = 0x04,
    TABLE_METHOD = 0x06,
    TABLE_MODULE_REF = 0x1a,
    TABLE_TYPE_SPEC = 0x1b,
    TABLE_ASSEMBLY_REF = 0x23,
    TABLE_COUNT = 64,
};

enum {
    WIDE_STRINGS = 1,
    WIDE_GUIDS = 2,
    TAG_TYPE_REF = 1,
    NAME_SIZE_MAX = 100,
    ROOTS_MAX = 4096,
};

struct metadata {
    struct cursor tables;
    struct cursor strings;
    struct cursor user_strings;
    struct cursor blobs;
    u32 rows[TABLE_COUNT];
    u8 heap_flags;
};

static void add_name(struct intern *names, const char *text, size_t size)
{
    static const char *const framework[] = {"System.", "Microsoft", "Private."};
    char name[NAME_SIZE_MAX + 1] = "";
    if (size < 2 || size > NAME_SIZE_MAX || !isalpha((u8)*text))
        return;
    for (size_t i = 0; i < size; i++) {
        if (!isprint((u8)text[i]))
            return;
        name[i] = text[i];
    }
    for (size_t i = 0; i < COUNT_OF(framework); i++)
        if (starts_with(name, framework[i]))
            return;
    intern_string(names, name);
}

static bool take_streams(struct cursor root, struct metadata *metadata)
{
    struct cursor in = root;
    cursor_take(&in, 3 * sizeof(u32)); /* signature, version and a reserved word */
    cursor_take(&in, (u64)cursor_u32(&in) + sizeof(u16));
    u16 count = cursor_u16(&in);
    for (size_t i = 0; i < MIN(count, 8U); i++) {
        struct cursor stream = root;
        cursor_take(&stream, cursor_u32(&in));
        stream = cursor_slice(&stream, cursor_u32(&in));
        const char *name = cursor_string(&in);
        if (!name || stream.bad)
            return false;
        cursor_take(&in, -(strlen(name) + 1) % 4);
        if (strcmp(name, "#~") == 0)
            metadata->tables = stream;
        else if (strcmp(name, "#Strings") == 0)
            metadata->strings = stream;
        else if (strcmp(name, "#US") == 0)
            metadata->user_strings = stream;
        else if (strcmp(name, "#Blob") == 0)
            metadata->blobs = stream;
    }
    return true;
}

static u32 take_index(struct cursor *in, bool wide)
{
    return wide ? cursor_u32(in) : cursor_u16(in);
}

static const char *take_heap_string(const struct metadata *metadata, struct cursor *in)
{
    struct cursor heap = metadata->strings;
    cursor_take(&heap, take_index(in, metadata->heap_flags & WIDE_STRINGS));
    heap = cursor_slice(&heap, MIN(cursor_left(&heap), NAME_SIZE_MAX + 1));
    const char *text = cursor_string(&heap);
    return text ? text : "";
}

/* Leaves `tables` at the first row of TypeRef. */
static void take_row_counts(struct metadata *metadata)
{
    struct cursor *in = &metadata->tables;
    cursor_take(in, sizeof(u32) + sizeof(u16));
    metadata->heap_flags = cursor_u8(in);
    cursor_u8(in);
    u64 present = cursor_u64(in);
    cursor_u64(in);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        metadata->rows[i] = present >> i & 1 ? cursor_u32(in) : 0;
    size_t string_size = metadata->heap_flags & WIDE_STRINGS ? 4 : 2;
    size_t guid_size = metadata->heap_flags & WIDE_GUIDS ? 4 : 2;
    cursor_array(in, metadata->rows[TABLE_MODULE], sizeof(u16) + string_size + 3 * guid_size);
}

/* Whether an index into any of three tables, which gives two bits to saying which, is wide. */
static bool is_wide(const u32 *rows, enum table a, enum table b, enum table c)
{
    return MAX(rows[a], MAX(rows[b], rows[c])) >= 1 << 14;
}

/* The row of the reference to the EventSource class, from 1; or 0. */
static u32 take_type_refs(struct metadata *metadata)
{
    struct cursor *in = &metadata->tables;
    bool wide = is_wide(metadata->rows, TABLE_MODULE_REF, TABLE_ASSEMBLY_REF, TABLE_TYPE_REF);
    u32 found = 0;
    for (u32 row = 0; row < metadata->rows[TABLE_TYPE_REF] && !in->bad; row++) {
        take_index(in, wide);
        const char *name = take_heap_string(metadata, in), *scope = take_heap_string(metadata, in);
        if (strcmp(name, "EventSource") == 0 && strcmp(scope, "System.Diagnostics.Tracing") == 0)
            found = row + 1;
    }
    return found;
}

static void take_subclasses(struct metadata *metadata, u32 base, struct intern *names)
{
    struct cursor *in = &metadata->tables;
    const u32 *rows = metadata->rows;
    bool wide = is_wide(rows, TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC);
    for (u32 row = 0; row < rows[TABLE_TYPE_DEF] && !in->bad; row++) {
        cursor_u32(in); /* flags */
        const char *name = take_heap_string(metadata, in);
        take_heap_string(metadata, in);
        if (take_index(in, wide) == (base << 2 | TAG_TYPE_REF))
            add_name(names, name, strlen(name));
        take_index(in, rows[TABLE_FIELD] > UINT16_MAX);
        take_index(in, rows[TABLE_METHOD] > UINT16_MAX);
    }
}

static struct cursor take_blob(struct cursor *in)
{
    return cursor_slice(in, take_compressed_number(in));
}

/* Every attribute's Name = "...", whichever attribute it is. */
static void take_attribute_names(struct cursor in, struct intern *names)
{
    static const char property[] = "\x54\x0e\x04Name";
    for (const u8 *at; (at = memmem(in.at, cursor_left(&in), property, sizeof property - 1));) {
        cursor_take(&in, (u64)(at - in.at) + sizeof property - 1);
        struct cursor rest = in, value = take_blob(&rest);
        add_name(names, (const char *)value.at, cursor_left(&value));
    }
}

static void take_literals(struct cursor in, struct intern *names)
{
    while (cursor_left(&in)) {
        struct cursor units = take_blob(&in);
        char text[NAME_SIZE_MAX];
        size_t length = cursor_left(&units) / sizeof(u16), size = 0;
        for (u16 unit; size < MIN(length, sizeof text) && (unit = cursor_u16(&units)) < 0x80 &&
                       (isalnum(unit) || (unit && strchr("._-", unit)));)
            text[size++] = (char)unit;
        if (size && size == length)
            add_name(names, text, size);
    }
}

void sources_find(const void *image, size_t size, struct intern *declared, struct intern *guessed)
{
    static const char signature[] = "BSJB\1\0\1";
    struct cursor in = cursor_of(image, size), none = cursor_of(NULL, 0);
    for (size_t roots = 0; roots < ROOTS_MAX; roots++, cursor_u8(&in)) {
        const u8 *at = memmem(in.at, cursor_left(&in), signature, sizeof signature);
        if (!at)
            return;
        cursor_take(&in, (u64)(at - in.at));
        struct metadata metadata = {none, none, none, none, {0}, 0};
        if (!take_streams(in, &metadata))
            continue;
        take_row_counts(&metadata);
        u32 base = take_type_refs(&metadata);
        if (!base)
            continue;
        take_subclasses(&metadata, base, declared);
        take_attribute_names(metadata.blobs, declared);
        take_literals(metadata.user_strings, guessed);
    }
}
