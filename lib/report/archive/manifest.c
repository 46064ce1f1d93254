/* manifest.json: what the recording was, its verdict, and the notes behind that verdict. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"
#include "report/archive/tracezip.h"

static void add_origin(json_t *manifest, const char *name)
{
    char created[32];
    time_t now = time(NULL);
    struct tm date = {0};
    gmtime_r(&now, &date);
    strftime(created, sizeof created, "%Y-%m-%dT%H:%M:%SZ", &date);
    struct buf clean = {0};
    text_clean(&clean, name);
    json_object_set_new(manifest, "format", json_integer(ARCHIVE_FORMAT));
    json_object_set_new(manifest, "writer", json_string("perfpipe " PERFPIPE_VERSION));
    json_object_set_new(manifest, "name", json_string(buf_cstr(&clean)));
    json_object_set_new(manifest, "created", json_string(created));
    buf_free(&clean);
}

static int add_verdict(json_t *manifest, const char *path, struct error *err)
{
    static const char *const shared[] = {"started", "recorder", "event"};
    static const char *const moved[] = {"host", "kernel", "arch", "processes", "containers"};
    struct buf text = {0};
    if (read_file(path, MANIFEST_SIZE_MAX, &text) < 0) {
        buf_free(&text);
        return fail_errno(err, "cannot read the verdict '%s'", path);
    }
    json_t *verdict = json_loadb(buf_cstr(&text), text.size, 0, NULL);
    bool withheld = !text.size;
    buf_free(&text);
    if (withheld)
        return -ECANCELED;
    if (!json_is_object(verdict)) {
        json_decref(verdict);
        return fail(err, EINVAL, "'%s' is not the output of 'tracecheck --json'", path);
    }
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        json_object_set(manifest, shared[i], json_object_get(verdict, shared[i]));
    for (size_t i = 0; i < COUNT_OF(moved); i++) {
        json_object_set(manifest, moved[i], json_object_get(verdict, moved[i]));
        json_object_del(verdict, moved[i]);
    }
    json_object_set_new(manifest, "verdict", verdict);
    return 0;
}

static json_t *split_note(char *line)
{
    json_t *fields = json_array();
    struct buf clean = {0};
    for (char *field; (field = strsep(&line, "\t")); clean.size = 0) {
        text_clean(&clean, field);
        json_array_append_new(fields, json_string(buf_cstr(&clean)));
    }
    buf_free(&clean);
    return fields;
}

static int add_notes(json_t *manifest, const char *path, struct error *err)
{
    struct buf text = {0};
    int status = read_file(path, MANIFEST_SIZE_MAX / 4, &text);
    if (status < 0 && status != -ENOENT) {
        buf_free(&text);
        return fail_errno(err, "cannot read the notes '%s'", path);
    }
    json_t *notes = json_array();
    struct intern seen = {0};
    for (char *rest = buf_cstr(&text), *line; (line = strsep(&rest, "\n"));) {
        /* A later fact replaces an earlier one, so only problems may be dropped as repeats. */
        u32 known = seen.count;
        if (*line && (!starts_with(line, "problem\t") || intern_string(&seen, line) == known))
            json_array_append_new(notes, split_note(line));
    }
    json_object_set_new(manifest, "notes", notes);
    intern_free(&seen);
    buf_free(&text);
    return 0;
}

static int append_json(const char *text, size_t size, void *out)
{
    buf_add(out, text, size);
    return 0;
}

int tracezip_manifest_make(const struct pack_options *options, const u64 *text_hash,
                           struct buf *out, struct error *err)
{
    json_t *manifest = json_object();
    add_origin(manifest, options->name);
    int status = options->verdict ? add_verdict(manifest, options->verdict, err) : 0;
    if (status == 0 && options->notes)
        status = add_notes(manifest, options->notes, err);
    if (text_hash)
        json_object_set_new(manifest, "text_hash", json_sprintf("%016" PRIx64, *text_hash));
    json_dump_callback(manifest, append_json, out, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    buf_u8(out, '\n');
    json_decref(manifest);
    return status;
}

json_t *tracezip_manifest_parse(const struct buf *text, const char *archive, struct error *err)
{
    json_t *manifest = json_loadb(text->size ? (const char *)text->data : "", text->size, 0, NULL);
    double format = json_number_value(json_object_get(manifest, "format"));
    if (format == ARCHIVE_FORMAT)
        return manifest;
    if (format > ARCHIVE_FORMAT) {
        fail(err, ENOTSUP,
             "'%s' has format version %g, which is newer than this perfpipe reads (%d)", archive,
             format, ARCHIVE_FORMAT);
        error_fix(err, "install a newer perfpipe");
    } else {
        fail(err, EBADMSG, "'%s' is damaged: its manifest is not JSON with a format version",
             archive);
        error_fix(err, "get the archive again, as the recording wrote it");
    }
    json_decref(manifest);
    return NULL;
}

bool tracezip_manifest_text_hash(const json_t *manifest, u64 *hash)
{
    const char *hex = json_string_value(json_object_get(manifest, "text_hash"));
    if (hex)
        *hash = strtoull(hex, NULL, 16);
    return hex != NULL;
}

static void print_note(const json_t *note)
{
    struct buf line = {0};
    for (size_t i = 0; i < json_array_size(note); i++) {
        const char *field = json_string_value(json_array_get(note, i));
        buf_puts(&line, i ? "\t" : "");
        text_clean(&line, field ? field : "");
    }
    puts(buf_cstr(&line));
    buf_free(&line);
}

int tracezip_print_notes(const char *folder, struct error *err)
{
    char *path = xformat("%s/" ARCHIVE_MANIFEST, folder);
    struct buf text = {0};
    json_t *manifest = NULL;
    if (read_file(path, MANIFEST_SIZE_MAX, &text) < 0)
        fail_errno(err, "cannot read '%s'", path);
    else
        manifest = tracezip_manifest_parse(&text, folder, err);
    const json_t *notes = json_object_get(manifest, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        print_note(json_array_get(notes, i));
    int status = manifest ? 0 : -EBADMSG;
    json_decref(manifest);
    buf_free(&text);
    free(path);
    return status;
}
