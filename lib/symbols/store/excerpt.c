#include "symbols/store/excerpt.h"

#include <inttypes.h>
#include <stdlib.h>

#include "symbols/store/kallsyms.h"

/* The functions that begin after one wanted address, and no later than the next. */
struct gap {
    u64 wanted; /* that next one */
    u64 first, last;
    struct buf first_module;
    struct buf last_line;
};

struct lines {
    struct window text;
    struct cursor unread;
    u64 end; /* of `unread`, in the text */
};

static bool next_line(struct lines *lines, struct kallsyms_line *line)
{
    if (kallsyms_next(&lines->unread, line))
        return true;
    u64 offset = lines->end - cursor_left(&lines->unread);
    lines->unread = window_at(&lines->text, offset, WINDOW_IN_SEQUENCE);
    lines->end = offset + cursor_left(&lines->unread);
    return kallsyms_next(&lines->unread, line);
}

static void rewind_lines(struct lines *lines)
{
    lines->unread = cursor_of(NULL, 0);
    lines->end = 0;
}

static int compare_gaps(const void *a, const void *b)
{
    const struct gap *left = a, *right = b;
    return (left->wanted > right->wanted) - (left->wanted < right->wanted);
}

/* The last gap has no upper end. */
static struct gap *gap_of(struct gap *gaps, size_t count, u64 address)
{
    while (count > 1) {
        size_t half = count / 2;
        gaps += gaps[half - 1].wanted < address ? half : 0;
        count -= half;
    }
    return gaps;
}

static void take_function(struct gap *gap, const struct kallsyms_line *line)
{
    if (!gap->first || line->address < gap->first) {
        gap->first = line->address;
        gap->first_module.size = 0;
        buf_add(&gap->first_module, line->module, line->module_length);
    }
    /* Of several names for one address, the last is shown. */
    if (line->address >= gap->last) {
        gap->last = line->address;
        gap->last_line.size = 0;
        buf_add(&gap->last_line, line->whole.at, cursor_left(&line->whole));
    }
}

static void write_gap(struct output_run *run, struct gap *gap, bool is_first, bool is_last)
{
    if (gap->first && !is_first && (is_last || gap->first != gap->last)) {
        char *end = xformat("%016" PRIx64 " t _etext%s%s\n", gap->first,
                            gap->first_module.size ? "\t" : "", buf_cstr(&gap->first_module));
        output_add(run, end, strlen(end));
        free(end);
    }
    if (!is_last)
        output_add(run, gap->last_line.data, gap->last_line.size);
    buf_free(&gap->first_module);
    buf_free(&gap->last_line);
}

int kallsyms_write_excerpt(struct contents *whole, const struct map *addresses, const char *anchor,
                           u64 anchored_at, struct output *out)
{
    struct lines lines = {
        .text = window_of(whole, 0, MIN(whole->size, KALLSYMS_SIZE_MAX), WINDOW_IN_SEQUENCE)};
    struct output_run run = output_run_from(out, 0);
    struct kallsyms_line line;
    u64 slide = 0;
    rewind_lines(&lines);
    while (next_line(&lines, &line)) {
        if (kallsyms_is_named(&line, anchor)) {
            slide = line.address - anchored_at;
            output_add(&run, line.whole.at, cursor_left(&line.whole));
            break;
        }
    }

    struct gap *gaps = xcalloc(addresses->count + 2, sizeof *gaps);
    size_t count = 0;
    MAP_EACH(slot, addresses)
    gaps[count++].wanted = slot->key + slide;
    gaps[count++].wanted = anchored_at + slide;
    gaps[count++].wanted = UINT64_MAX;
    qsort(gaps, count, sizeof *gaps, compare_gaps);

    for (rewind_lines(&lines); next_line(&lines, &line);)
        if (line.address && kallsyms_is_code(&line))
            take_function(gap_of(gaps, count, line.address), &line);
    for (size_t i = 0; i < count; i++)
        write_gap(&run, &gaps[i], i == 0, i == count - 1);
    free(gaps);
    window_release(&lines.text);
    output_run_end(&run);
    return output_finish(out);
}
