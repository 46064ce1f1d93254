/* pprof's profile.proto, gzipped. An id there is an index here plus 1. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/text.h"
#include "report/format/format.h"

/* Field numbers, by message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_DURATION = 10,
    PROFILE_COMMENT = 13,

    VALUE_TYPE = 1,
    VALUE_UNIT = 2,

    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,

    LABEL_KEY = 1,
    LABEL_TEXT = 2,

    FIELD_ID = 1,

    MAPPING_START = 2,
    MAPPING_LIMIT = 3,
    MAPPING_OFFSET = 4,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,

    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,

    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,

    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

enum {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    GZIP_LEVEL = 3,
};

struct pprof {
    const struct profile *profile;
    struct output *out;
    z_stream gzip;
    struct intern strings;
    struct buf top;   /* fields of the profile, not yet compressed */
    struct buf outer; /* the message in hand */
    struct buf inner; /* and one inside it */
    double carry;
};

static void put_varint(struct buf *out, u64 value)
{
    for (; value >= 0x80; value >>= 7)
        buf_u8(out, (u8)value | 0x80);
    buf_u8(out, (u8)value);
}

static void put_number(struct buf *out, unsigned field, u64 value)
{
    put_varint(out, field << 3 | WIRE_VARINT);
    put_varint(out, value);
}

static void put_bytes(struct buf *out, unsigned field, const void *data, size_t size)
{
    put_varint(out, field << 3 | WIRE_BYTES);
    put_varint(out, size);
    buf_add(out, data, size);
}

static void put_string(struct pprof *pprof, struct buf *out, unsigned field, const char *text)
{
    put_number(out, field, intern_string(&pprof->strings, text));
}

static void compress_top(struct pprof *pprof, int flush)
{
    struct buf *text = &pprof->out->text;
    pprof->gzip.next_in = pprof->top.data;
    pprof->gzip.avail_in = (uInt)pprof->top.size;
    do {
        pprof->gzip.next_out = buf_extend(text, OUTPUT_CHUNK);
        pprof->gzip.avail_out = OUTPUT_CHUNK;
        deflate(&pprof->gzip, flush);
        text->size -= pprof->gzip.avail_out;
        output_drain(pprof->out);
    } while (!pprof->gzip.avail_out);
    pprof->top.size = 0;
}

static void end_inner(struct pprof *pprof, unsigned field)
{
    put_bytes(&pprof->outer, field, pprof->inner.data, pprof->inner.size);
    pprof->inner.size = 0;
}

static void end_outer(struct pprof *pprof, unsigned field)
{
    put_bytes(&pprof->top, field, pprof->outer.data, pprof->outer.size);
    pprof->outer.size = 0;
    if (pprof->top.size >= OUTPUT_CHUNK)
        compress_top(pprof, Z_NO_FLUSH);
}

static void put_label(struct pprof *pprof, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    put_string(pprof, &pprof->inner, LABEL_KEY, key);
    put_string(pprof, &pprof->inner, LABEL_TEXT, text);
    end_inner(pprof, SAMPLE_LABEL);
}

/* As text: pprof takes a numeric label for a size, and draws it in its graphs. */
static void put_id_label(struct pprof *pprof, const char *key, s32 id)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%d", id);
    put_label(pprof, key, digits);
}

static void put_sample(struct pprof *pprof, const struct profile_row *row)
{
    const struct profile *profile = pprof->profile;
    const struct profile_source *source = profile_source_of(profile, row);
    size_t depth;
    const u32 *stack = profile_stack(profile, row->stack, &depth);
    for (size_t i = 0; i < depth; i++)
        if (!i || !profile->locations[stack[i - 1]].inlined)
            put_varint(&pprof->inner, (u64)stack[i] + 1);
    end_inner(pprof, SAMPLE_LOCATIONS);
    put_number(&pprof->outer, SAMPLE_VALUE,
               round_carrying(profile_weight(profile, row), &pprof->carry));
    if (profile->measure.name)
        put_number(&pprof->outer, SAMPLE_VALUE, rounded(profile_measure(profile, row)));
    put_id_label(pprof, "pid", source->pid);
    put_id_label(pprof, "tid", source->tid);
    put_label(pprof, "process", source->process_name);
    put_label(pprof, "thread", profile_label_of(profile, source->thread_label));
    put_label(pprof, "container", profile_container(profile, source));
    if (profile->has_waits)
        put_label(pprof, "state", thread_state_name(source->state));
    if (profile_sums(profile))
        put_label(pprof, "origin", profile_label_of(profile, profile->traces[source->trace].label));
    end_outer(pprof, PROFILE_SAMPLE);
}

static void put_mapping(struct pprof *pprof, size_t index)
{
    const struct profile_mapping *mapping = &pprof->profile->mappings[index];
    char hex[BUILD_ID_HEX_SIZE];
    put_number(&pprof->outer, FIELD_ID, index + 1);
    put_number(&pprof->outer, MAPPING_START, mapping->start);
    put_number(&pprof->outer, MAPPING_LIMIT, mapping->end);
    put_number(&pprof->outer, MAPPING_OFFSET, mapping->offset);
    put_string(pprof, &pprof->outer, MAPPING_FILE, mapping->path);
    put_string(pprof, &pprof->outer, MAPPING_BUILD_ID, build_id_hex(&mapping->id, hex));
    put_number(&pprof->outer, MAPPING_HAS_FUNCTIONS, 1);
    end_outer(pprof, PROFILE_MAPPING);
}

/* pprof takes the first mapping for the program. */
static void put_mappings(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    for (int programs = 1; programs >= 0; programs--)
        for (size_t i = 0; i < profile->mapping_count; i++) {
            const char *path = profile->mappings[i].path;
            bool program = path[0] == '/' && profile->mappings[i].id.size &&
                           !strstr(path_leaf(path), ".so") && !ends_with(path, ".jit");
            if (program == programs)
                put_mapping(pprof, i);
        }
}

/* One location of pprof's holds all that is inlined at its address. */
static void put_locations(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    for (size_t i = 0; i < profile->location_count; i++) {
        const struct profile_location *location = &profile->locations[i];
        if (!pprof->outer.size) {
            put_number(&pprof->outer, FIELD_ID, i + 1);
            if (location->mapping != PROFILE_NONE)
                put_number(&pprof->outer, LOCATION_MAPPING, (u64)location->mapping + 1);
            put_number(&pprof->outer, LOCATION_ADDRESS, location->address);
        }
        put_number(&pprof->inner, LINE_FUNCTION, (u64)location->function + 1);
        put_number(&pprof->inner, LINE_NUMBER, profile->functions[location->function].line);
        end_inner(pprof, LOCATION_LINE);
        if (!location->inlined)
            end_outer(pprof, PROFILE_LOCATION);
    }
}

/* With no system name, pprof leaves the name alone and does not strip its template arguments. */
static void put_functions(struct pprof *pprof)
{
    for (size_t i = 0; i < pprof->profile->function_count; i++) {
        const struct profile_function *function = &pprof->profile->functions[i];
        if (function->kind == FRAME_LABEL || function->kind == FRAME_WAIT)
            continue;
        put_number(&pprof->outer, FIELD_ID, i + 1);
        put_string(pprof, &pprof->outer, FUNCTION_NAME,
                   function->name ? function->name : function->label);
        put_string(pprof, &pprof->outer, FUNCTION_FILE, function->file ? function->file : "");
        end_outer(pprof, PROFILE_FUNCTION);
    }
}

static void put_type(struct pprof *pprof, struct value_type type)
{
    put_string(pprof, &pprof->outer, VALUE_TYPE, type.name);
    put_string(pprof, &pprof->outer, VALUE_UNIT,
               unit_is_count(type.unit) ? "count" : unit_name(type.unit));
    end_outer(pprof, PROFILE_SAMPLE_TYPE);
}

static void put_description(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    /* pprof shows the last type, unless it is asked for another. */
    put_type(pprof, profile->type);
    if (profile->measure.name)
        put_type(pprof, profile->measure);
    u64 duration = 0;
    for (size_t i = 0; i < profile->trace_count; i++) {
        const struct profile_trace *trace = &profile->traces[i];
        duration = MAX(duration, trace->duration);
        if (!trace->samples)
            continue;
        char *comment = xformat("%s: %s", profile_label_of(profile, trace->label), trace->event);
        put_string(pprof, &pprof->top, PROFILE_COMMENT, comment);
        free(comment);
    }
    put_number(&pprof->top, PROFILE_DURATION, duration);
}

static void write_pprof(struct view *view)
{
    const struct profile *profile = view->profile;
    struct pprof pprof = {.profile = profile, .out = view->out};
    if (deflateInit2(&pprof.gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        view->out->status = fail(&view->out->err, ENOMEM, "cannot compress: out of memory");
        return;
    }
    intern_string(&pprof.strings, "");
    put_description(&pprof);
    for (size_t i = 0; i < profile->row_count; i++)
        if (profile->rows[i].amount)
            put_sample(&pprof, &profile->rows[i]);
    put_mappings(&pprof);
    put_locations(&pprof);
    put_functions(&pprof);
    for (u32 i = 0; i < pprof.strings.count; i++) {
        buf_puts(&pprof.outer, intern_get(&pprof.strings, i));
        end_outer(&pprof, PROFILE_STRING);
    }
    compress_top(&pprof, Z_FINISH);

    deflateEnd(&pprof.gzip);
    intern_free(&pprof.strings);
    buf_free(&pprof.top);
    buf_free(&pprof.outer);
    buf_free(&pprof.inner);
}

const struct format format_pprof = {
    .name = "pprof",
    .summary = "for 'go tool pprof'",
    .extensions = {".pb.gz", ".pprof"},
    .traits = FORMAT_NOT_FOR_TERMINAL,
    .addresses = ADDRESS_EACH,
    .write = write_pprof,
};
