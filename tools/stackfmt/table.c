#include "table.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    NAME_COLUMNS_MIN = 12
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

static void put_states(struct buf *line, const struct profile *profile, bool base)
{
    u64 weights[STATE_COUNT] = {0};
    for (size_t i = 0; i < profile->row_count; i++)
        if (profile_in_base(profile, &profile->rows[i]) == base)
            weights[profile_source_of(profile, &profile->rows[i])->state] +=
                profile->rows[i].weight;
    const char *separator = ": ";
    for (size_t state = 0; state < STATE_COUNT; state++) {
        if (!weights[state])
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
            buf_printf(&labels, " (%" PRIu64 ")", trace->weight);
    }
    buf_printf(&line, "%s%" PRIu64, base ? "base: " : "", profile_total(profile, base));
    if (profile->timed)
        buf_printf(&line, " microseconds in %s", buf_cstr(&labels));
    else
        buf_printf(&line, " samples of %s in %s", event, buf_cstr(&labels));
    if (profile->timed)
        put_states(&line, profile, base);
    table_put_fitted(&view->out->text, buf_cstr(&line), table_room(view));
    buf_u8(&view->out->text, '\n');
    buf_free(&line);
    buf_free(&labels);
}

void table_put_summary(struct view *view)
{
    put_side(view, false);
    if (profile_compares(view->profile))
        put_side(view, true);
}

double table_percent(u64 part, u64 whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

void table_put_title(struct view *view, const char *title, int width)
{
    buf_printf(&view->out->text, "%*s%*s", width, title, TABLE_GAP, "");
}

void table_put_share(struct view *view, u64 part, u64 whole)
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

void table_put_weight(struct view *view, u64 weight, int width)
{
    buf_printf(&view->out->text, "%*" PRIu64 "%*s", width, weight, TABLE_GAP, "");
}

int table_weight_width(const struct profile *profile)
{
    return MAX(snprintf(NULL, 0, "%" PRIu64, profile_total(profile, false)),
               (int)strlen("samples"));
}

static bool continues(char byte)
{
    return ((u8)byte & 0xc0) == 0x80;
}

/* The columns that a byte adds. A static program has no locale to ask, so the lead bytes of the
 * East Asian blocks and of emoji count as wide; a line may then be short, but never too long. */
static size_t byte_columns(char byte)
{
    return continues(byte) ? 0 : (u8)byte >= 0xe3 ? 2 : 1;
}

size_t table_columns(const char *text)
{
    size_t columns = 0;
    for (; *text; text++)
        columns += byte_columns(*text);
    return columns;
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
    const char *head = text, *tail = text + strlen(text);
    columns = strlen(gap);
    while (columns + byte_columns(*head) <= most / 3 + strlen(gap))
        columns += byte_columns(*head++);
    for (const char *at = tail - 1; columns + byte_columns(*at) <= most; at--) {
        columns += byte_columns(*at);
        tail = continues(*at) ? tail : at;
    }
    buf_add(out, text, (size_t)(head - text));
    buf_puts(out, gap);
    buf_puts(out, tail);
    return columns;
}

/* Of "RETURN [Assembly] Scope::Method(PARAMETERS)" and Java's like, the part that names it. The
 * caller frees it. NULL for a name of another shape. */
static char *without_signature(const char *name)
{
    const char *start = name, *end = NULL;
    int depth = 0;
    for (const char *at = name; *at && !end; at++) {
        depth += (*at == '[' || *at == '<') - (*at == ']' || *at == '>');
        if (!depth && *at == ' ')
            start = at + 1;
        else if (!depth && *at == '(' && at > start)
            end = at;
    }
    const char *close = end ? strrchr(end, ')') : NULL;
    if (start == name || !close || (close[1] && close[1] != '['))
        return NULL;
    return xformat("%.*s%s", (int)(end - start), start, close + 1);
}

void table_put_function(struct buf *out, const char *name, size_t most)
{
    char *brief = table_columns(name) > most ? without_signature(name) : NULL;
    table_put_fitted(out, brief ? brief : name, most);
    free(brief);
}

size_t table_room(const struct view *view)
{
    if (!view->style.width)
        return SIZE_MAX;
    const struct buf *text = &view->out->text;
    size_t start = text->size, used = 0;
    while (start && text->data[start - 1] != '\n')
        start--;
    for (size_t at = start; at < text->size; at++) {
        if (text->data[at] != '\033')
            used += byte_columns((char)text->data[at]);
        else
            while (text->data[at] != 'm')
                at++;
    }
    return MAX(view->style.width, used + NAME_COLUMNS_MIN) - used;
}
