/* Finds functions in the store's kallsyms, which stays on disk. Most of it is in address order, but
 * not the modules, so each stretch of lines is indexed by the addresses that it spans. */
#include "symbols/store/kallsyms.h"

#include <stdlib.h>

#include "symbols/naming/internal.h"

enum {
    STRETCH_SIZE = 4096,
    /* kallsyms gives no sizes, so this keeps a function from reaching across a gap. */
    FUNCTION_SIZE_MAX = 256 << 10,
};

struct stretch {
    u64 offset;
    u64 size;
    u64 lowest, highest;
};

static bool is_function(const struct kallsyms_line *line)
{
    return line->address && kallsyms_is_code(line);
}

u64 kallsyms_index_open(struct kallsyms_index *index, int fd, const char *anchor)
{
    u64 anchor_address = 0;
    if (!contents_open(&index->file, fd))
        return 0;
    index->text =
        window_of(&index->file, 0, MIN(index->file.size, KALLSYMS_SIZE_MAX), WINDOW_IN_SEQUENCE);
    for (struct stretch stretch = {0}; stretch.offset < index->text.size;
         stretch.offset += stretch.size) {
        struct cursor in = window_at(&index->text, stretch.offset, STRETCH_SIZE);
        size_t offered = MIN(cursor_left(&in), STRETCH_SIZE);
        in = cursor_slice(&in, offered);
        stretch.lowest = UINT64_MAX;
        stretch.highest = 0;
        for (struct kallsyms_line line; kallsyms_next(&in, &line);) {
            if (!anchor_address && kallsyms_is_named(&line, anchor))
                anchor_address = line.address;
            if (!is_function(&line))
                continue;
            stretch.lowest = MIN(stretch.lowest, line.address);
            stretch.highest = MAX(stretch.highest, line.address);
        }
        stretch.size = offered - cursor_left(&in);
        if (!stretch.size)
            break;
        GROW(index->stretches, index->capacity, index->count + 1);
        index->stretches[index->count++] = stretch;
    }
    index->text.stride = 0;
    return anchor_address;
}

/* Narrows `range` to the functions of a stretch around the address. `name` gets the lower one's. */
static void narrow(struct kallsyms_index *index, const struct stretch *stretch, u64 address,
                   struct interval *range, struct buf *name)
{
    struct cursor in = window_at(&index->text, stretch->offset, stretch->size);
    in = cursor_slice(&in, stretch->size);
    for (struct kallsyms_line line; kallsyms_next(&in, &line);) {
        if (!is_function(&line) || line.address < range->start)
            continue;
        if (line.address > address) {
            range->end = MIN(range->end, line.address);
            continue;
        }
        /* Of several names for one address, perf shows the last. */
        range->start = line.address;
        name->size = 0;
        buf_add(name, line.name, strnlen(line.name, line.name_length));
        buf_u8(name, 0);
        buf_add(name, line.module, line.module_length);
        buf_u8(name, 0);
    }
}

static const struct interval *read_function(struct kallsyms_index *index, u64 address)
{
    struct interval range = {.start = address - MIN(address, FUNCTION_SIZE_MAX - 1),
                             .end = UINT64_MAX};
    const struct stretch *end = index->stretches + index->count;
    for (const struct stretch *stretch = index->stretches; stretch < end; stretch++) {
        if (stretch->lowest > address)
            range.end = MIN(range.end, stretch->lowest);
        else if (stretch->highest <= address)
            range.start = MAX(range.start, stretch->highest);
    }
    struct buf name = {0};
    for (const struct stretch *stretch = index->stretches; stretch < end; stretch++)
        if (stretch->lowest <= address && stretch->highest >= range.start)
            narrow(index, stretch, address, &range, &name);
    range.end = range.start + MIN(range.end - range.start, FUNCTION_SIZE_MAX);
    if (name.size && address < range.end) {
        range.value = xmemdup(name.data, name.size);
        ivmap_put(&index->found, range);
    }
    buf_free(&name);
    return ivmap_find(&index->found, address);
}

struct hit kallsyms_index_find(struct kallsyms_index *index, u64 address)
{
    const struct interval *function = ivmap_find(&index->found, address);
    if (!function && index->count)
        function = read_function(index, address);
    return function ? (struct hit){function->value, function->start} : (struct hit){0};
}

void kallsyms_index_close(struct kallsyms_index *index)
{
    for (const struct interval *function = ivmap_from(&index->found, 0); function;
         function = ivmap_from(&index->found, function->end))
        free(function->value);
    ivmap_free(&index->found);
    window_release(&index->text);
    if (index->text.contents)
        contents_close(&index->file);
    free(index->stretches);
    *index = (struct kallsyms_index){0};
}
