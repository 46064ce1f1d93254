/* All that a .NET runtime sends: its answer to a request for a session, then that session's method
 * events, taken both as reports and as two listings. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/dotnet/ipc.h"
#include "runtime/dotnet/methods/decoder.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void take_method(void *total, const struct dotnet_method *method)
{
    if (!method->size)
        abort();
    *(size_t *)total += method->name ? strlen(method->name) : 0;
}

static void decode(const struct buf *nettrace, bool lists_only)
{
    size_t total = 0;
    struct method_decoder *decoder = decoder_new(-1, lists_only, take_method, &total);
    for (int listing = 0; listing <= lists_only; listing++) {
        struct method_stream stream = {0};
        struct error err;
        size_t half = nettrace->size / 2;
        blocks_add(&stream.trace.blocks, nettrace->data, half);
        if (decoder_read(decoder, &stream, &err) == 0) {
            decoder_drain(decoder, false);
            blocks_add(&stream.trace.blocks, nettrace->data + half, nettrace->size - half);
            decoder_read(decoder, &stream, &err);
        }
        decoder_end_listing(decoder);
        live_trace_free(&stream.trace);
    }
    decoder_drain(decoder, true);
    decoder_free(decoder);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0)
        abort();
    write_all(ends[1], data, size);
    shutdown(ends[1], SHUT_WR);
    struct buf nettrace = {0};
    struct error err;
    u64 session;
    if (dotnet_session_reply(ends[0], &session, &err) == 0 &&
        read_fd(ends[0], size, &nettrace) == 0 && nettrace.size) {
        decode(&nettrace, false);
        decode(&nettrace, true);
    }
    buf_free(&nettrace);
    close(ends[0]);
    close(ends[1]);
    return 0;
}
