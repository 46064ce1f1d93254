#include "report/format/table.h"

#include <stdlib.h>

#include "base/text.h"
#include "report/profile/events.h"
#include "runtime/runtime.h"

enum {
    NAME_COLUMNS_MIN = 12,
    DIFFERENCE_WIDTH = 8,
    FIRST_WIDE = 0x3000,
};

void table_paint(struct view *view, enum table_colour colour)
{
    static const char *const codes[] = {[COLOUR_NONE] = "0",
                                        [COLOUR_BOLD] = "1",
                                        [COLOUR_DIM] = "2",
                                        [COLOUR_MORE] = "31",
                                        [COLOUR_LESS] = "34"};
    if (view->style.colour)
        buf_printf(&view->out->text, "\033[%sm", codes[colour]);
}

bool table_has_units(const struct view *view)
{
    const struct profile *profile = view->profile;
    /* Scripts read thread time as a number. */
    return !unit_is_count(profile->type.unit) && (view->style.for_people || !profile->has_waits);
}

static struct value_text weight_text(const struct view *view, double weight)
{
    return value_text(weight, table_has_units(view) ? view->profile->type.unit : UNIT_SAMPLES);
}

static void put_states(struct buf *line, const struct profile *profile, bool base)
{
    double weights[STATE_COUNT] = {0};
    for (size_t i = 0; i < profile->row_count; i++)
        if (profile_in_base(profile, &profile->rows[i]) == base)
            weights[profile_source_of(profile, &profile->rows[i])->state] +=
                profile_weight(profile, &profile->rows[i]);
    const char *separator = ": ";
    for (size_t state = 0; state < STATE_COUNT; state++) {
        if (weights[state] == 0)
            continue;
        buf_printf(line, "%s%.1f%% %s", separator,
                   table_percent(weights[state], profile_total(profile, base)),
                   thread_state_name(state));
        separator = ", ";
    }
}

static void put_side(struct view *view, bool base)
{
    const struct profile *profile = view->profile;
    struct buf line = {0}, labels = {0};
    const char *event = NULL;
    for (size_t i = 0; i < profile->trace_count; i++) {
        const struct profile_trace *trace = &profile->traces[i];
        if (trace->base != base || !trace->samples)
            continue;
        event = !event || event == trace->event ? trace->event : "several events";
        buf_printf(&labels, "%s%s", labels.size ? ", " : "",
                   profile_label_of(profile, trace->label));
        if (!base && profile_sums(profile))
            buf_printf(&labels, " (%s)", weight_text(view, trace->weight).text);
    }
    buf_printf(&line, "%s%s", base ? "base: " : "",
               weight_text(view, profile_total(profile, base)).text);
    if (!table_has_units(view))
        buf_printf(&line, " %s", unit_name(profile->type.unit));
    if (event && !profile->has_waits && strcmp(event, EVENT_FOLDED) != 0)
        buf_printf(&line, " of %s", event);
    buf_printf(&line, " in %s", buf_cstr(&labels));
    if (profile->has_waits)
        put_states(&line, profile, base);
    table_put_fitted(&view->out->text, buf_cstr(&line), table_room(view));
    buf_u8(&view->out->text, '\n');
    buf_free(&line);
    buf_free(&labels);
}

void table_put_summary(struct view *view)
{
    if (view->style.titles_only)
        return;
    put_side(view, false);
    if (profile_compares(view->profile))
        put_side(view, true);
}

double table_percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

void table_put_title(struct view *view, const char *title, int width)
{
    buf_printf(&view->out->text, "%*s%*s", width, title, TABLE_GAP, "");
}

void table_put_share(struct view *view, double part, double whole)
{
    buf_printf(&view->out->text, "%*.2f%%%*s", TABLE_SHARE_WIDTH - 1, table_percent(part, whole),
               TABLE_GAP, "");
}

void table_put_change(struct view *view, double points)
{
    bool shows = points >= 0.005 || points <= -0.005;
    table_paint(view, !shows ? COLOUR_DIM : points > 0 ? COLOUR_MORE : COLOUR_LESS);
    buf_printf(&view->out->text, "%+*.2f%%%*s", TABLE_SHARE_WIDTH, shows ? points : 0, TABLE_GAP,
               "");
    table_paint(view, COLOUR_NONE);
}

static int weight_width(const struct view *view)
{
    return (int)MAX(strlen(weight_text(view, profile_total(view->profile, false)).text),
                    strlen("samples"));
}

void table_put_weight(struct view *view, double weight, double *carry)
{
    if (!view->profile->has_fractions)
        weight = (double)round_carrying(weight, carry);
    table_put_title(view, weight_text(view, weight).text, weight_width(view));
}

void table_put_weight_title(struct view *view)
{
    enum value_unit unit = view->profile->type.unit;
    table_put_title(view, table_has_units(view) && unit != UNIT_BYTES ? "time" : unit_title(unit),
                    weight_width(view));
}

void table_put_difference(struct view *view, double difference)
{
    if (table_has_units(view)) {
        char *text = xformat("%s%s", difference > 0 ? "+" : "", weight_text(view, difference).text);
        table_put_title(view, text, DIFFERENCE_WIDTH);
        free(text);
    }
}

void table_put_difference_title(struct view *view)
{
    if (table_has_units(view))
        table_put_title(view, view->profile->type.unit == UNIT_BYTES ? "bytes" : "time",
                        DIFFERENCE_WIDTH);
}

size_t table_lines_shown(const struct view *view, size_t lines)
{
    return view->style.limit ? MIN(lines, view->style.limit) : lines;
}

void table_put_rest(struct view *view, size_t lines)
{
    size_t rest = lines - table_lines_shown(view, lines);
    if (view->style.fills_screen && rest)
        buf_printf(&view->out->text, "%zu more: --limit 0 shows all\n", rest);
}

/* Steps past one character. A static program has no locale to ask, so all from the East Asian
 * blocks on count as wide; a line may then be short, but never too long. */
static size_t next_columns(const char **text)
{
    return utf8_next(text) >= FIRST_WIDE ? 2 : 1;
}

size_t table_columns(const char *text)
{
    size_t columns = 0;
    while (*text)
        columns += next_columns(&text);
    return columns;
}

/* The end of the longest front that takes at most that many columns, which it adds to `used`. */
static const char *front_end(const char *text, size_t most, size_t *used)
{
    for (const char *next = text; *next; text = next) {
        size_t columns = next_columns(&next);
        if (columns > most)
            break;
        most -= columns;
        *used += columns;
    }
    return text;
}

size_t table_put_fitted(struct buf *out, const char *text, size_t most)
{
    static const char gap[] = "...";
    size_t columns = table_columns(text);
    if (columns <= most || most < 2 * strlen(gap)) {
        buf_puts(out, text);
        return columns;
    }
    /* A long name is mostly scope and template arguments, and its end says most. */
    size_t used = strlen(gap);
    const char *head = front_end(text, most / 3, &used), *tail = text;
    while (used + columns > most)
        columns -= next_columns(&tail);
    buf_add(out, text, (size_t)(head - text));
    buf_puts(out, gap);
    buf_puts(out, tail);
    return used + columns;
}

void table_put_function(struct buf *out, const char *name, size_t most)
{
    struct short_name parts = {0};
    bool shortened = table_columns(name) > most && runtime_shorten(name, &parts);
    table_put_fitted(out, shortened ? buf_cstr(&parts.function) : name, most);
    buf_free(&parts.function);
    buf_free(&parts.file);
}

size_t table_room(const struct view *view)
{
    if (!view->style.width)
        return SIZE_MAX;
    struct buf *text = &view->out->text;
    size_t start = text->size, used = 0;
    while (start && text->data[start - 1] != '\n')
        start--;
    for (const char *at = buf_cstr(text) + start; *at;) {
        if (*at == '\033')
            at = strchr(at, 'm') + 1;
        else
            used += next_columns(&at);
    }
    return MAX(view->style.width, used + NAME_COLUMNS_MIN) - used;
}
