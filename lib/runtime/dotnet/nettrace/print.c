#include "runtime/dotnet/nettrace/print.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"

enum {
    RAW_BYTES_SHOWN = 32,
    LINE_SIZE_MAX = 256 * 1024, /* arrays of empty objects take no payload to describe */
};

#define TICKS_PER_SECOND 10000000
#define SECONDS_FROM_1601_TO_1970 11644473600LL

struct printer {
    struct cursor in;
    struct buf *out;
    struct buf text;
    size_t line_start;
    u32 pointer_size;
    bool self_describing; /* written with EventSource.Write, whose booleans are one byte */
};

static void print_text(struct printer *printer, struct cursor *in)
{
    printer->text.size = 0;
    take_utf16(in, &printer->text);
    buf_u8(printer->out, '"');
    struct buf escaped = {0};
    for (const char *at = buf_cstr(&printer->text); *at; at++) {
        const char *special = strchr("\"\\\n\r\t", *at);
        if (special)
            buf_u8(&escaped, '\\');
        buf_u8(&escaped, *at == '\n' ? 'n' : *at == '\r' ? 'r' : *at == '\t' ? 't' : (u8)*at);
    }
    text_clean(printer->out, buf_cstr(&escaped));
    buf_free(&escaped);
    buf_u8(printer->out, '"');
}

static void print_char(struct printer *printer)
{
    u16 units[] = {cursor_u16(&printer->in), 0};
    struct cursor one = cursor_of(units, sizeof units);
    print_text(printer, &one);
}

static void print_guid(struct cursor *in, struct buf *out)
{
    buf_printf(out, "%08x", cursor_u32(in));
    for (int i = 0; i < 2; i++)
        buf_printf(out, "-%04x", cursor_u16(in));
    for (int i = 0; i < 8; i++)
        buf_printf(out, "%s%02x", i == 0 || i == 2 ? "-" : "", cursor_u8(in));
}

static void print_date(struct cursor *in, struct buf *out)
{
    char text[64] = "";
    struct tm date;
    time_t seconds = (time_t)(cursor_u64(in) / TICKS_PER_SECOND) - SECONDS_FROM_1601_TO_1970;
    if (gmtime_r(&seconds, &date))
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &date);
    buf_puts(out, text);
}

static void print_real(struct cursor *in, bool single, struct buf *out)
{
    float narrow = 0;
    double wide = 0;
    if (single)
        cursor_copy(in, &narrow, sizeof narrow);
    else
        cursor_copy(in, &wide, sizeof wide);
    buf_printf(out, "%.*g", single ? 7 : 15, single ? narrow : wide);
}

static void print_integer(struct cursor *in, size_t size, bool has_sign, struct buf *out)
{
    u64 value = 0;
    cursor_copy(in, &value, size);
    unsigned unused = 64 - 8 * (unsigned)size;
    if (has_sign)
        buf_printf(out, "%" PRId64, (s64)(value << unused) >> unused);
    else
        buf_decimal(out, value);
}

static void print_fields(struct printer *printer, const struct field *field, size_t span);

static void print_value(struct printer *printer, const struct field *field);

static void print_array(struct printer *printer, const struct field *element)
{
    buf_u8(printer->out, '[');
    for (u16 count = cursor_u16(&printer->in); count && !printer->in.bad; count--) {
        print_value(printer, element);
        buf_puts(printer->out, count > 1 ? "," : "");
    }
    buf_u8(printer->out, ']');
}

static void print_value(struct printer *printer, const struct field *field)
{
    struct cursor *in = &printer->in;
    struct buf *out = printer->out;
    enum field_type type = field->type;
    if (type == FIELD_POINTER)
        type = printer->pointer_size == sizeof(u32) ? FIELD_HEX32 : FIELD_HEX64;
    if (out->size - printer->line_start > LINE_SIZE_MAX)
        type = 0;

    if (type >= FIELD_S8 && type <= FIELD_U64) {
        unsigned rank = type - FIELD_S8;
        print_integer(in, 1U << rank / 2, rank % 2 == 0, out);
    } else if (type >= FIELD_FLOAT && type <= FIELD_DECIMAL) {
        print_real(in, type == FIELD_FLOAT, out);
    } else if (type == FIELD_HEX32 || type == FIELD_HEX64) {
        buf_printf(out, "0x%" PRIx64, type == FIELD_HEX32 ? cursor_u32(in) : cursor_u64(in));
    } else if (type == FIELD_BOOLEAN) {
        buf_puts(out,
                 (printer->self_describing ? cursor_u8(in) : cursor_u32(in)) ? "true" : "false");
    } else if (type == FIELD_STRING) {
        print_text(printer, in);
    } else if (type == FIELD_CHAR) {
        print_char(printer);
    } else if (type == FIELD_GUID) {
        print_guid(in, out);
    } else if (type == FIELD_DATE) {
        print_date(in, out);
    } else if (type == FIELD_ARRAY) {
        print_array(printer, field + 1);
    } else if (type == FIELD_OBJECT) {
        buf_u8(out, '{');
        print_fields(printer, field + 1, field->span - 1);
        buf_u8(out, '}');
    } else {
        cursor_fail(in);
    }
}

/* It stops before the first field that the payload is too short for. */
static void print_fields(struct printer *printer, const struct field *field, size_t span)
{
    struct buf *out = printer->out;
    for (const struct field *end = field + span; field < end && !printer->in.bad;
         field += field->span) {
        size_t before = out->size;
        buf_puts(out, out->data[before - 1] == '{' ? "" : " ");
        text_clean(out, field->name);
        buf_puts(out, *field->name ? "=" : "");
        print_value(printer, field);
        if (printer->in.bad)
            out->size = before;
    }
}

static void print_raw(struct cursor in, struct buf *out)
{
    buf_printf(out, " (%zu bytes: ", cursor_left(&in));
    for (size_t i = 0; i < RAW_BYTES_SHOWN && cursor_left(&in); i++)
        buf_printf(out, "%02x", cursor_u8(&in));
    buf_puts(out, cursor_left(&in) ? "...)" : ")");
}

static void print_heading(const struct events *events, const struct event *event, u32 pid,
                          struct buf *out)
{
    u64 ns = events->wall_time + event->time;
    time_t seconds = (time_t)(ns / NS_PER_SECOND);
    struct tm date = {0};
    localtime_r(&seconds, &date);
    buf_printf(out, "%02d:%02d:%02d.%06u %u/%" PRIu64 " ", date.tm_hour, date.tm_min, date.tm_sec,
               (unsigned)(ns % NS_PER_SECOND / 1000), pid, event->thread);
    text_clean(out, event->type->provider);
    buf_u8(out, '/');
    if (*event->type->name)
        text_clean(out, event->type->name);
    else
        buf_decimal(out, event->type->id);
}

static void print_payload(struct printer *printer, const struct event *event)
{
    const struct event_type *type = event->type;
    const struct field *fields = type->fields;
    size_t span = type->field_count;
    printer->in = event->payload;
    /* Such an event is one nameless object, whose members are its real fields. */
    printer->self_describing =
        span && fields->type == FIELD_OBJECT && !*fields->name && fields->span == span;
    if (printer->self_describing)
        fields++, span--;
    if (span)
        print_fields(printer, fields, span);
    else if (cursor_left(&event->payload) && !type->of_runtime)
        print_raw(event->payload, printer->out);
}

void events_print(const struct events *events, u32 pid, struct buf *out)
{
    struct printer printer = {.out = out, .pointer_size = events->pointer_size};
    for (size_t i = 0; i < events->batch_count; i++) {
        const struct event *event = &events->batch[i];
        if (strcmp(event->type->provider, "Microsoft-DotNETCore-EventPipe") == 0 ||
            strcmp(event->type->provider, RUNTIME_PROVIDER "Rundown") == 0)
            continue;
        printer.line_start = out->size;
        print_heading(events, event, pid, out);
        print_payload(&printer, event);
        buf_u8(out, '\n');
    }
    buf_free(&printer.text);
}
