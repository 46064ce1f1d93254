/* Writes a JSON document that is too large to build first: containers are opened and closed here,
 * and everything in them is a jansson value. The text is safe inside an HTML <script>. */
#pragma once

#include "base/json.h"
#include "report/format/output.h"

/* Start with only `out` set. */
struct json_stream {
    struct output *out;
    bool follows; /* the next item needs a comma */
};

/* `key` is NULL for an item of an array, and for the document. `bracket` is one of "[{" or "]}". */
void json_stream_open(struct json_stream *stream, const char *key, char bracket);
void json_stream_close(struct json_stream *stream, char bracket);
/* Takes over the reference. */
void json_stream_put(struct json_stream *stream, const char *key, json_t *value);
/* Makes way for an item of an array, whose text the caller has from json_write and appends. */
void json_stream_next(struct json_stream *stream);
