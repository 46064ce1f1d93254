/* The parts of tracezip. Functions that return int give a negative errno on failure. */
#pragma once

#include <jansson.h>

#include "base/intern.h"
#include "base/msg.h"
#include "report/archive/zip.h"

enum {
    ARCHIVE_FORMAT = 1
};

/* Names inside NAME.trace/. */
#define ARCHIVE_MANIFEST "manifest.json"
#define ARCHIVE_DATA "perf.data"
#define ARCHIVE_TEXT "perf.data.txt"
#define ARCHIVE_SYMBOLS "symbols"
#define ARCHIVE_PAGE "flamegraph.html"

/* Paths, borrowed. Only `name` and `output` are always set. */
struct pack_options {
    const char *name;
    const char *output; /* "-" is stdout */
    bool has_samples;
    const char *data; /* NULL is stdin */
    const char *store;
    const char *text; /* "-" is stdin */
    const char *page;
    const char *verdict;
    const char *notes;
    const char *extras;
};

/* -ECANCELED, with no message, when the verdict is an empty file. */
int tracezip_pack(const struct pack_options *options, struct error *err);

/* Adds the recording at `path` to the zip, in file layout, with the entries of `store` that its
 * samples touch. `folder` ends in a slash. */
int tracezip_convert(const char *path, const char *store, struct zip_writer *zip,
                     const char *folder, struct error *err);

struct unpack_options {
    const char *archive;
    const char *folder;
    u64 limit;      /* 0 for the defaults */
    bool lean;      /* leave out what an analysis does not read */
    bool keep_data; /* but not perfcollect's perf.data and JIT logs */
};

int tracezip_unpack(const struct unpack_options *options, struct error *err);
/* Refuses `size` more bytes, past the limits on unpacking. `entry` names them, or is NULL. */
int tracezip_check_size(const struct unpack_options *options, u64 before, u64 size, u64 packed_size,
                        const char *entry, struct error *err);
/* Writes the file `options->archive` to `out`, out of gzip and out of UTF-16. */
int tracezip_plain(const struct unpack_options *options, int out, struct error *err);
/* Writes the folder of `perf record --threads` to `out`, as one stream. */
int tracezip_join(const char *folder, int out, struct error *err);

/* Tells by its first bytes what a trace is. "text" stands for anything else that may be text. */
int tracezip_print_kind(const char *path, struct error *err);

/* Appends the manifest's text. `text_hash` is NULL where there is no text. */
int tracezip_manifest_make(const struct pack_options *options, const u64 *text_hash,
                           struct buf *out, struct error *err);
/* Refuses a format that this version does not know. The caller owns the result, or gets NULL. */
json_t *tracezip_manifest_parse(const struct buf *text, const char *archive, struct error *err);
bool tracezip_manifest_text_hash(const json_t *manifest, u64 *hash);
/* Prints the notes of an unpacked archive, as the stages wrote them. */
int tracezip_print_notes(const char *folder, struct error *err);

enum {
    MANIFEST_SIZE_MAX = 64 << 20
};

/* One line on a terminal, once the work has taken long enough to be noticed. */
void tracezip_progress_begin(const char *verb);
void tracezip_progress(const char *name, u64 done);
void tracezip_progress_end(void);
