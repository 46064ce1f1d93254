#include "report/import/folded.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"

/* The sum of the weights, scaled to whole numbers, stays exact in a double. */
#define TOTAL_MAX 9e15

enum {
    DECIMALS_MAX = 9
};

/* Where the last word begins, if that is a weight and something stands before it; else NULL. */
static const char *weight_in(const char *line, size_t size, double *weight)
{
    const char *end = line + size, *word = end;
    while (word > line && !isblank((u8)word[-1]))
        word--;
    if (word == line || word + strspn(word, "0123456789.eE+-") < end || *word == '-')
        return NULL;
    char *stop;
    *weight = strtod(word, &stop);
    return stop == end && stop > word ? word : NULL;
}

static size_t trimmed(const char *text, size_t size)
{
    while (size && isspace((u8)text[size - 1]))
        size--;
    return size;
}

/* `perf script` with few fields can also end its lines in numbers, but it pads or indents them. */
bool folded_recognise(const char *text, size_t size, char line_end)
{
    size_t folded = 0, others = 0;
    bool has_frames = false;
    for (const char *at = text, *end; at < text + size; at = end + 1) {
        end = memchr(at, line_end, (size_t)(text + size - at)) ?: text + size;
        char *line = xstrndup(at, trimmed(at, (size_t)(end - at)));
        const char *separator = strchr(line, ';');
        struct sample_line sample;
        double weight;
        bool ends_well = weight_in(line, strlen(line), &weight);
        if (ends_well && separator &&
            separator < line + strspn(line, " ") + strcspn(line + strspn(line, " "), " \t")) {
            has_frames = true;
            folded++;
        } else if (*line == '\t' || script_parse_sample(line, &sample) == LINE_HAS_TIME) {
            others += 2;
        } else if (ends_well && (separator || *line != ' ')) {
            has_frames |= separator != NULL;
            folded++;
        } else {
            others += *line && *line != '#' && !separator;
        }
        free(line);
    }
    return folded > others || (has_frames && folded == others);
}

/* "[libc.so.6]" and "[unknown]" stand for code with no name. */
static struct frame_line frame_of(struct span name)
{
    bool bracketed = name.size > 2 && name.text[0] == '[' && name.text[name.size - 1] == ']';
    if (span_is(name, "[unknown]") || !name.size)
        return (struct frame_line){.address = 1};
    if (bracketed && memchr(name.text, '.', name.size) && !memchr(name.text, '/', name.size) &&
        !memchr(name.text, ' ', name.size))
        return (struct frame_line){.module = name};
    return (struct frame_line){.symbol = name};
}

static void add_sample(struct script *script, struct span stack, double weight)
{
    static const char event[] = EVENT_FOLDED;
    const char *root_end = memchr(stack.text, ';', stack.size) ?: stack.text + stack.size;
    u32 comm = intern_add(&script->comms, stack.text,
                          MIN((size_t)(root_end - stack.text), SCRIPT_NAME_MAX));
    struct script_sample sample = {.weight = weight,
                                   .pid = 1,
                                   .tid = (s32)comm + 1,
                                   .cpu = -1,
                                   .comm = comm,
                                   .event = intern_string(&script->events, event)};
    struct script_chain chain = {0};
    for (const char *end = stack.text + stack.size, *start; end >= stack.text; end = start - 1) {
        const char *separator = memrchr(stack.text, ';', (size_t)(end - stack.text));
        start = separator ? separator + 1 : stack.text;
        struct frame_line frame = frame_of((struct span){start, (size_t)(end - start)});
        script_push_frame(script, &chain, sample.pid, &frame);
        if (!separator)
            break;
    }
    script_add_sample(script, sample, &chain);
    script->has_chains = true;
    buf_free(&chain.addresses);
}

static int refuse(u64 number, const char *line, const char *why, struct error *err)
{
    fail(err, EINVAL, "line %" PRIu64 " %s: '%.80s%s'", number, why, line,
         strlen(line) > 80 ? "..." : "");
    error_fix(err,
              "a line of folded stacks is ROOT;...;LEAF, a space, and a weight such as 12 or 0.5");
    return -EINVAL;
}

int folded_take_line(struct script *script, const char *line, size_t size, u64 number,
                     struct error *err)
{
    struct folded_totals *totals = &script->folded;
    double weight, other;
    if (size > SCRIPT_LINE_MAX || strlen(line) != size)
        return refuse(number, line,
                      size > SCRIPT_LINE_MAX ? "is over the limit of 1 MB" : "holds a NUL", err);
    size -= strspn(line, " \t");
    line += strspn(line, " \t");
    const char *word = weight_in(line, size, &weight);
    /* A thread may be named "#1". */
    if (!size || (*line == '#' && (!word || isblank((u8)line[1]))))
        return 0;
    if (!word)
        return refuse(number, line, "is not a stack and a weight", err);
    if (!((totals->weight += weight) <= TOTAL_MAX))
        return refuse(number, line, "takes the total weight over the limit of 9e15", err);
    struct span stack = {line, trimmed(line, (size_t)(word - line))};
    totals->lines++;
    totals->lines_of_two += weight_in(stack.text, stack.size, &other) != NULL;
    while (totals->decimals < DECIMALS_MAX) {
        double scaled = weight * pow(10, totals->decimals);
        if (fabs(scaled - round(scaled)) <= scaled * 1e-15)
            break;
        totals->decimals++;
    }
    if (weight > 0)
        add_sample(script, stack, weight);
    return 0;
}

u64 folded_scale(const struct folded_totals *totals)
{
    u64 scale = 1;
    for (unsigned i = 0; i < totals->decimals && totals->weight * (double)scale * 10 <= TOTAL_MAX;
         i++)
        scale *= 10;
    return scale;
}
