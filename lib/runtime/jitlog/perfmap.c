/* Lines of "START SIZE NAME", with both numbers in hex. */
#include "runtime/jitlog/parse.h"

enum {
    LINE_MAX_SIZE = 1 << 20
};

static bool is_blank(u8 byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static void skip_blanks(struct cursor *line)
{
    while (cursor_left(line) && is_blank(*line->at))
        line->at++;
}

static void skip_prefix(struct cursor *line, const char *prefix)
{
    size_t size = strlen(prefix);
    if (cursor_left(line) >= size && memcmp(line->at, prefix, size) == 0)
        line->at += size;
}

static int hex_digit(u8 byte)
{
    if (byte >= '0' && byte <= '9')
        return byte - '0';
    byte |= 0x20;
    return byte >= 'a' && byte <= 'f' ? byte - 'a' + 10 : -1;
}

/* A number and the blanks after it. */
static bool take_hex(struct cursor *line, u64 *value)
{
    skip_prefix(line, "0x");
    skip_prefix(line, "0X");
    const u8 *first = line->at;
    *value = 0;
    for (; cursor_left(line) && !is_blank(*line->at); line->at++) {
        int digit = hex_digit(*line->at);
        if (digit < 0 || *value >> 60)
            return false;
        *value = *value << 4 | digit;
    }
    bool found = line->at > first;
    skip_blanks(line);
    return found;
}

static bool parse_line(struct jit_parser *parser, struct cursor line, struct jit_entry *entry)
{
    skip_prefix(&line, "\xef\xbb\xbf");
    skip_blanks(&line);
    while (cursor_left(&line) && is_blank(line.end[-1]))
        line.end--;
    if (!cursor_left(&line))
        return false;
    *entry = (struct jit_entry){0};
    if (!take_hex(&line, &entry->start) || !take_hex(&line, &entry->size)) {
        parser->info.skipped++;
        return false;
    }
    const char *name = (const char *)line.at;
    return jit_parser_accept(parser, entry, name, strnlen(name, cursor_left(&line)));
}

int perfmap_parse(struct jit_parser *parser, struct cursor *in, struct jit_entry *entry)
{
    for (;;) {
        /* A writer that goes on after its file was truncated leaves zeros before its lines. */
        while (cursor_left(in) && !*in->at)
            in->at++;
        const u8 *newline = in->at;
        while (newline < in->end && *newline != '\n' && *newline != '\r')
            newline++;
        if (newline == in->end)
            break;
        struct cursor line = cursor_slice(in, newline - in->at);
        cursor_u8(in);
        parser->in_zeros = false;
        if (parser->in_long_line)
            parser->in_long_line = false;
        else if (parse_line(parser, line, entry))
            return JITLOG_ENTRY;
    }
    parser->in_zeros = !in->end[-1];
    if (cursor_left(in) > LINE_MAX_SIZE) {
        parser->info.skipped += !parser->in_long_line;
        parser->in_long_line = true;
        in->at = in->end;
    }
    return JITLOG_END;
}
