#include "runtime/dotnet/methods/image.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    HEADERS_SIZE = 1024,
    ROOT_SIZE = 512,
    TEXT_SIZE_MAX = 4096,
    TYPES_MAX = 1 << 18,
    PE32_PLUS = 0x20b,
    DIRECTORY_FUNCTIONS = 3,
    DIRECTORY_CLI = 14,
    WIDE_STRINGS = 1,
    WIDE_GUIDS = 2,
    WIDE_BLOBS = 4,
    EXTRA_DATA = 0x40,
#ifdef __aarch64__
    FUNCTION_ENTRY_SIZE = 8, /* it has no end, so the next one's start serves */
    FUNCTION_END_AT = 2,
#else
    FUNCTION_ENTRY_SIZE = 12,
    FUNCTION_END_AT = 1,
#endif
};

/* The columns of each table (ECMA-335, II.22): a size in bytes, an index into the heap of strings,
 * GUIDs or blobs, or a capital for one of `indexes`. */
static const char *const layouts[IMAGE_TABLES] = {
    "2sggg",     "Qss",  "4ssLBC", "B",   "2sb",   "C",         "422sbD", "D",   "22s", /* 0x00 */
    "AL",        "Psb",  "2Mb",    "NVb", "Ob",    "2Wb",       "24A",    "4B",  "b",   /* 0x09 */
    "AE",        "E",    "2sL",    "AF",  "F",     "2sb",       "2CR",    "ASS", "s",   /* 0x12 */
    "b",         "2TsG", "4B",     "44",  "4",     "422224bss", "4",      "444",        /* 0x1b */
    "22224bssb", "4H",   "444H",   "4sb", "44ssU", "44sU",      "AA",                   /* 0x23 */
};

/* An index gives some bits to saying which of several tables it points into. */
#define IN(table) (1ULL << (table))
static const struct {
    u8 tag_bits;
    u64 tables;
} indexes['W' + 1] = {
    ['A'] = {0, IN(0x02)},
    ['B'] = {0, IN(0x04)},
    ['C'] = {0, IN(0x06)},
    ['D'] = {0, IN(0x08)},
    ['E'] = {0, IN(0x14)},
    ['F'] = {0, IN(0x17)},
    ['G'] = {0, IN(0x1a)},
    ['H'] = {0, IN(0x23)},
    ['L'] = {2, IN(0x01) | IN(0x02) | IN(0x1b)},
    ['M'] = {2, IN(0x04) | IN(0x08) | IN(0x17)},
    ['N'] = {5, IN(0x00) | IN(0x01) | IN(0x02) | IN(0x04) | IN(0x06) | IN(0x08) | IN(0x09) |
                    IN(0x0a) | IN(0x0e) | IN(0x11) | IN(0x14) | IN(0x17) | IN(0x1a) | IN(0x1b) |
                    IN(0x20) | IN(0x23) | IN(0x26) | IN(0x27) | IN(0x28) | IN(0x2a) | IN(0x2b) |
                    IN(0x2c)},
    ['O'] = {1, IN(0x04) | IN(0x08)},
    ['P'] = {3, IN(0x01) | IN(0x02) | IN(0x06) | IN(0x1a) | IN(0x1b)},
    ['Q'] = {2, IN(0x00) | IN(0x01) | IN(0x1a) | IN(0x23)},
    ['R'] = {1, IN(0x14) | IN(0x17)},
    ['S'] = {1, IN(0x06) | IN(0x0a)},
    ['T'] = {1, IN(0x04) | IN(0x06)},
    ['U'] = {2, IN(0x23) | IN(0x26) | IN(0x27)},
    ['V'] = {3, IN(0x06) | IN(0x0a)},
    ['W'] = {2, IN(0x02) | IN(0x06) | IN(0x20)},
};

u32 take_compressed_number(struct cursor *in)
{
    u32 number = cursor_u8(in);
    unsigned more = number < 0x80 ? 0 : number < 0xc0 ? 1 : 3;
    number &= more ? 0x3f : 0x7f;
    while (more--)
        number = number << 8 | cursor_u8(in);
    return number;
}

/* As much of the span as fits in `room`, from `skip` bytes in. */
static struct cursor read_span(const struct image *image, struct image_span span, u64 skip,
                               void *room, size_t size)
{
    size = skip < span.size ? MIN(size, span.size - skip) : 0;
    bool whole = size && image->read(image->file, image->base + span.at + skip, room, size);
    return cursor_of(room, whole ? size : 0);
}

static struct image_span inner_span(struct image_span outer, u32 skip, u32 size)
{
    if (skip >= outer.size || outer.at > UINT32_MAX - outer.size)
        return (struct image_span){0};
    return (struct image_span){outer.at + skip, MIN(size, outer.size - skip)};
}

/* An address and a size, as the place in the file that is loaded there. */
static struct image_span take_directory(const struct image *image, struct cursor in, size_t skip)
{
    cursor_take(&in, skip);
    u32 address = cursor_u32(&in), size = cursor_u32(&in);
    struct image_span span = {0};
    for (size_t i = 0; i < IMAGE_SECTIONS && !span.size; i++)
        span = inner_span(image->sections[i].span, address - image->sections[i].address, size);
    return span;
}

static unsigned column_size(const struct image *image, char letter)
{
    if (letter == '2' || letter == '4')
        return (unsigned)(letter - '0');
    if (letter >= 'a') {
        u8 flag = letter == 's' ? WIDE_STRINGS : letter == 'g' ? WIDE_GUIDS : WIDE_BLOBS;
        return image->wide_heaps & flag ? 4 : 2;
    }
    for (u64 tables = indexes[(u8)letter].tables; tables; tables &= tables - 1)
        if (image->rows[__builtin_ctzll(tables)] >> (16 - indexes[(u8)letter].tag_bits))
            return 4;
    return 2;
}

static void read_tables(struct image *image, struct image_span tables)
{
    u8 room[ROOT_SIZE];
    struct cursor in = read_span(image, tables, 0, room, sizeof room);
    cursor_take(&in, sizeof(u32) + sizeof(u16));
    image->wide_heaps = cursor_u8(&in);
    cursor_u8(&in);
    u64 present = cursor_u64(&in);
    cursor_u64(&in);
    for (size_t i = 0; i < 64; i++) {
        u32 count = present >> i & 1 ? cursor_u32(&in) : 0;
        if (i < COUNT_OF(image->rows))
            image->rows[i] = count;
    }
    cursor_take(&in, image->wide_heaps & EXTRA_DATA ? sizeof(u32) : 0);
    u64 used = in.bad ? UINT32_MAX : (u64)(in.at - room);
    for (size_t i = 0; i < IMAGE_TABLES; i++) {
        for (const char *letter = layouts[i]; *letter; letter++)
            image->row_size[i] += column_size(image, *letter);
        image->table_at[i] = (u32)(tables.at + used);
        used += (u64)image->rows[i] * image->row_size[i];
    }
    if (used > tables.size)
        memset(image->rows, 0, sizeof image->rows);
}

static void read_metadata(struct image *image, struct image_span root)
{
    u8 room[ROOT_SIZE];
    struct cursor in = read_span(image, root, 0, room, sizeof room);
    if (cursor_u32(&in) != 0x424a5342) /* "BSJB" */
        return;
    cursor_u64(&in);
    cursor_take(&in, (u64)cursor_u32(&in) + sizeof(u16));
    struct image_span tables = {0};
    for (u16 count = cursor_u16(&in); count; count--) {
        u32 skip = cursor_u32(&in);
        struct image_span stream = inner_span(root, skip, cursor_u32(&in));
        const char *name = cursor_string(&in);
        if (!name)
            return;
        cursor_take(&in, -(strlen(name) + 1) % 4);
        if (strcmp(name, "#~") == 0)
            tables = stream;
        else if (strcmp(name, "#Strings") == 0)
            image->strings = stream;
        else if (strcmp(name, "#Blob") == 0)
            image->blobs = stream;
    }
    read_tables(image, tables);
}

bool image_open(struct image *image)
{
    u8 room[HEADERS_SIZE];
    struct cursor in = read_span(image, (struct image_span){0, sizeof room}, 0, room, sizeof room);
    struct cursor stub = in;
    if (cursor_u16(&stub) != 0x5a4d) /* "MZ" */
        return false;
    cursor_take(&stub, 58);
    cursor_take(&in, cursor_u32(&stub));
    if (cursor_u32(&in) != 0x4550) /* "PE" */
        return false;
    cursor_u16(&in); /* the machine */
    u16 section_count = cursor_u16(&in);
    cursor_take(&in, 3 * sizeof(u32));
    u16 options_size = cursor_u16(&in);
    cursor_u16(&in);
    struct cursor options = cursor_slice(&in, options_size);
    for (size_t i = 0; i < MIN(section_count, (size_t)IMAGE_SECTIONS); i++) {
        cursor_take(&in, 12); /* its name, and its size in memory */
        image->sections[i].address = cursor_u32(&in);
        image->sections[i].span.size = cursor_u32(&in);
        image->sections[i].span.at = cursor_u32(&in);
        cursor_take(&in, 16);
    }
    cursor_take(&options, cursor_u16(&options) == PE32_PLUS ? 110 : 94);
    image->functions = take_directory(image, options, DIRECTORY_FUNCTIONS * sizeof(u64));
    struct image_span cli = take_directory(image, options, DIRECTORY_CLI * sizeof(u64));
    u8 header[16];
    read_metadata(image, take_directory(image, read_span(image, cli, 0, header, sizeof header), 8));
    return !in.bad;
}

void image_close(struct image *image)
{
    free(image->type_hashes);
    image->type_hashes = NULL;
}

bool image_row(const struct image *image, enum image_table table, u32 row,
               u32 columns[IMAGE_COLUMNS])
{
    memset(columns, 0, IMAGE_COLUMNS * sizeof *columns);
    if (!row || row > image->rows[table])
        return false;
    u8 room[IMAGE_COLUMNS * sizeof(u32)];
    struct image_span span = {image->table_at[table] + (row - 1) * image->row_size[table],
                              image->row_size[table]};
    struct cursor in = read_span(image, span, 0, room, sizeof room);
    for (const char *letter = layouts[table]; *letter; letter++)
        *columns++ = column_size(image, *letter) == 4 ? cursor_u32(&in) : cursor_u16(&in);
    return !in.bad;
}

bool image_string(const struct image *image, u32 index, struct buf *out)
{
    char room[64];
    for (u64 done = 0; done < TEXT_SIZE_MAX; done += sizeof room) {
        struct cursor in = read_span(image, image->strings, index + done, room, sizeof room);
        size_t length = strnlen(room, cursor_left(&in));
        buf_add(out, room, length);
        if (length < sizeof room)
            return length < cursor_left(&in);
    }
    return false;
}

bool image_blob(const struct image *image, u32 index, struct buf *out)
{
    u8 room[sizeof(u32)];
    struct cursor in = read_span(image, image->blobs, index, room, sizeof room);
    u32 size = take_compressed_number(&in);
    if (in.bad || size > TEXT_SIZE_MAX)
        return false;
    in = read_span(image, image->blobs, index + (u64)(in.at - room), buf_extend(out, size), size);
    return cursor_left(&in) == size;
}

u32 image_enclosing_type(const struct image *image, u32 row)
{
    u32 pair[IMAGE_COLUMNS];
    for (u32 low = 0, high = image->rows[IMAGE_NESTED_CLASS]; low < high;) {
        u32 middle = low + (high - low) / 2;
        if (!image_row(image, IMAGE_NESTED_CLASS, middle + 1, pair) || pair[0] == row)
            return pair[1];
        if (pair[0] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

u32 image_next_type(struct image *image, const char *name, u32 row)
{
    u32 count = MIN(image->rows[IMAGE_TYPE_DEF], (u32)TYPES_MAX), type[IMAGE_COLUMNS];
    if (!image->type_hashes) {
        struct buf text = {0};
        image->type_hashes = xcalloc(count + 1, sizeof(u16));
        for (u32 i = 0; i < count && image_row(image, IMAGE_TYPE_DEF, i + 1, type); i++) {
            text.size = 0;
            image_string(image, type[TYPE_NAME], &text);
            image->type_hashes[i] = (u16)XXH32(text.data, text.size, 0);
        }
        buf_free(&text);
    }
    for (u16 hash = (u16)XXH32(name, strlen(name), 0); row < count; row++)
        if (image->type_hashes[row] == hash)
            return row + 1;
    return 0;
}

static bool address_of(const struct image *image, u64 offset, u32 *address)
{
    for (size_t i = 0; i < IMAGE_SECTIONS; i++) {
        u64 inside = offset - image->base - image->sections[i].span.at;
        *address = image->sections[i].address + (u32)inside;
        if (inside < image->sections[i].span.size)
            return true;
    }
    return false;
}

bool image_holds(const struct image *image, u64 offset)
{
    u32 address;
    return address_of(image, offset, &address);
}

u32 image_function_size(const struct image *image, u64 offset)
{
    u32 address, words[3];
    u32 high =
        address_of(image, offset, &address) ? image->functions.size / FUNCTION_ENTRY_SIZE : 0;
    for (u32 low = 0; low < high;) {
        u32 middle = low + (high - low) / 2;
        struct cursor in = read_span(image, image->functions, (u64)middle * FUNCTION_ENTRY_SIZE,
                                     words, sizeof words);
        u32 start = cursor_u32(&in);
        if (start == address) {
            cursor_array(&in, FUNCTION_END_AT - 1, sizeof(u32));
            u32 end = cursor_u32(&in);
            return end > start ? end - start : 0;
        }
        if (start < address)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}
