#include "report/format/jsonstream.h"

#include <stdlib.h>

/* A '<' can only be inside a string, where it has another spelling. */
static void put_value(struct buf *text, json_t *value)
{
    size_t start = text->size;
    json_write(text, value, JSON_COMPACT);
    if (!memchr(text->data + start, '<', text->size - start))
        return;
    char *plain = xstrdup(buf_cstr(text) + start);
    text->size = start;
    for (const char *at = plain; *at; at++) {
        if (*at == '<')
            buf_puts(text, "\\u003c");
        else
            buf_u8(text, (u8)*at);
    }
    free(plain);
}

static void begin_item(struct json_stream *stream, const char *key)
{
    output_drain(stream->out);
    if (stream->follows)
        buf_puts(&stream->out->text, ",\n");
    stream->follows = true;
    if (key) {
        put_value(&stream->out->text, json_text(key));
        buf_u8(&stream->out->text, ':');
    }
}

void json_stream_open(struct json_stream *stream, const char *key, char bracket)
{
    begin_item(stream, key);
    buf_u8(&stream->out->text, (u8)bracket);
    stream->follows = false;
}

void json_stream_close(struct json_stream *stream, char bracket)
{
    buf_u8(&stream->out->text, (u8)bracket);
    stream->follows = true;
}

void json_stream_put(struct json_stream *stream, const char *key, json_t *value)
{
    begin_item(stream, key);
    put_value(&stream->out->text, value);
}

void json_stream_next(struct json_stream *stream)
{
    begin_item(stream, NULL);
}
