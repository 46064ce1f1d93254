/* Turns a runtime's method and loader events into named ranges of code.
 *
 * A rundown tells of assemblies only after their methods, and the runtime compiles nothing until
 * it has been read. So methods wait in a queue, whose overflow is a scratch file, and are named
 * afterwards. */
#pragma once

#include "runtime/dotnet/methods.h"
#include "runtime/dotnet/nettrace/live.h"

/* One session. Zero but for what `trace` needs, to begin. */
struct method_stream {
    struct live_trace trace;
    bool has_ended_listing;
    bool has_unloaded;
};

/* What could not be named. */
struct method_gaps {
    u64 lost;    /* events that the runtime, or the queue, had no room for */
    u64 unsized; /* ReadyToRun methods that only a listing can describe */
};

struct method_decoder;

/* With `lists_only`, no event will tell when code comes or goes between listings. */
NEVER_NULL struct method_decoder *decoder_new(pid_t pid, bool lists_only, dotnet_method_fn *take,
                                              void *context);
void decoder_free(struct method_decoder *decoder);

/* Takes the whole blocks in `stream`. 0, or a negative errno for a stream that makes no sense. */
int decoder_read(struct method_decoder *decoder, struct method_stream *stream, struct error *err);
/* After each listing, whole or not. Returns how many methods it had that the last one lacked. */
size_t decoder_end_listing(struct method_decoder *decoder);
/* Names what waits, and passes it on. Unless it is the `last` time, a method whose assembly has not
 * been heard of waits once more. */
void decoder_drain(struct method_decoder *decoder, bool last);

/* Whether it is the unloading of a module, or the loading of an assembly that can be unloaded. */
bool decoder_tells_of_unloading(const struct event *event);

/* The caller may reset them. */
struct method_gaps *decoder_gaps(struct method_decoder *decoder);
