/* Takes a trace out of gzip, or a text out of UTF-16, which is what PowerShell's ">" writes. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"
#include "report/archive/tracezip.h"

enum {
    BLOCK_SIZE = 256 << 10,
    DEFLATE_RATIO_MAX = 1032, /* a larger claim is the end of a file that was cut short */
};

struct utf16 {
    bool is_used;
    bool is_swapped;
    struct buf units; /* those not yet converted */
    struct buf text;
};

/* Half a pair of surrogates waits for the next block. */
static int write_utf16(struct utf16 *state, u8 *block, size_t size, int out)
{
    struct buf *units = &state->units;
    for (size_t i = 0; state->is_swapped && i + 1 < size; i += 2) {
        u8 first = block[i];
        block[i] = block[i + 1];
        block[i + 1] = first;
    }
    buf_add(units, block, size & ~(size_t)1);
    size_t held = units->size && units->data[units->size - 1] >> 2 == 0x36 ? 2 : 0;
    state->text.size = 0;
    for (struct cursor in = cursor_of(units->data, units->size - held); cursor_left(&in);)
        take_utf16(&in, &state->text);
    if (held)
        memmove(units->data, units->data + units->size - held, held);
    units->size = held;
    return write_all(out, state->text.data, state->text.size);
}

static int judge_end(gzFile in, const char *label, struct error *err)
{
    int code;
    const char *why = gzerror(in, &code);
    if (code == Z_OK)
        return 0;
    if (code == Z_ERRNO)
        return fail_errno(err, "cannot read '%s'", label);
    fail(err, EBADMSG, "'%s' is %s: %s", label, code == Z_BUF_ERROR ? "truncated" : "damaged",
         strstr(why, ": ") ? strstr(why, ": ") + 2 : why);
    error_fix(err, "copy it again");
    return -EBADMSG;
}

/* A gzip ends in the size of its last part, modulo 4 GiB: the whole is at least that. */
static int check_stated_size(int fd, const struct unpack_options *options, struct error *err)
{
    struct stat file;
    u32 size;
    if (!options->limit || fstat(fd, &file) < 0 || file.st_size < (off_t)sizeof size ||
        pread_all(fd, &size, sizeof size, (u64)file.st_size - sizeof size) < 0 ||
        size / DEFLATE_RATIO_MAX > file.st_size)
        return 0;
    return tracezip_check_size(options, 0, size, (u64)file.st_size, NULL, err);
}

static int copy(gzFile in, const struct unpack_options *options, int out, struct error *err)
{
    u8 *block = xmalloc(BLOCK_SIZE);
    struct utf16 utf16 = {0};
    u64 total = 0;
    int status = 0;
    for (int got; status == 0 && (got = gzread(in, block, BLOCK_SIZE)) > 0;) {
        if (!total && got >= 2) {
            utf16.is_swapped = block[0] == 0xfe && block[1] == 0xff;
            utf16.is_used = utf16.is_swapped || (block[0] == 0xff && block[1] == 0xfe);
        }
        total += (u64)got;
        tracezip_progress(options->archive, total);
        status = tracezip_check_size(options, 0, total, (u64)gzoffset(in), NULL, err);
        if (status == 0 && (utf16.is_used ? write_utf16(&utf16, block, (size_t)got, out)
                                          : write_all(out, block, (size_t)got)) < 0)
            status = fail_errno(err, "cannot unpack '%s'", options->archive);
    }
    buf_free(&utf16.units);
    buf_free(&utf16.text);
    free(block);
    return status < 0 ? status : judge_end(in, options->archive, err);
}

int tracezip_plain(const struct unpack_options *options, int out, struct error *err)
{
    int fd = open(options->archive, O_RDONLY | O_CLOEXEC);
    gzFile in = fd < 0 ? NULL : gzdopen(fd, "rb");
    if (!in)
        return fail_errno(err, "cannot read '%s'", options->archive);
    gzbuffer(in, BLOCK_SIZE / 4);
    int status = gzdirect(in) ? 0 : check_stated_size(fd, options, err);
    status = status < 0 ? status : copy(in, options, out, err);
    gzclose(in);
    return status;
}
