#include "runtime/jitlog/jitlog.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "runtime/jitlog/parse.h"

enum {
    CHUNK_SIZE = 128 * 1024,
    CHUNKS_BEFORE_PAUSE = 16,
    TAIL_SIZE = 256,
};

struct jitlog {
    int fd;
    char *name;
    struct jit_parser parser;
    struct buf window; /* read, and from `used` on not yet parsed */
    size_t used;
    u64 offset; /* of the window's end in the file */
    /* The last bytes read: while the file still has them at that place, it has only grown. */
    u8 tail[TAIL_SIZE];
    size_t tail_size;
    u64 tail_end;
    bool complete;
    bool failed;
};

struct jitlog *jitlog_from_fd(int fd, const char *name)
{
    struct jitlog *log = xcalloc(1, sizeof *log);
    log->fd = fd;
    log->name = xstrdup(name);
    return log;
}

static void forget_contents(struct jitlog *log)
{
    buf_free(&log->parser.name);
    buf_free(&log->parser.unwind);
    buf_free(&log->window);
    *log = (struct jitlog){.fd = log->fd, .name = log->name, .complete = log->complete};
}

void jitlog_close(struct jitlog *log)
{
    if (!log)
        return;
    forget_contents(log);
    close(log->fd);
    free(log->name);
    free(log);
}

void jitlog_set_complete(struct jitlog *log)
{
    log->complete = true;
}

bool jitlog_rewind_if_rewritten(struct jitlog *log)
{
    u8 now[TAIL_SIZE];
    size_t size = log->tail_size;
    if (!size || (pread(log->fd, now, size, log->tail_end - size) == (ssize_t)size &&
                  memcmp(now, log->tail, size) == 0))
        return false;
    forget_contents(log);
    return true;
}

static void remember_tail(struct jitlog *log, const u8 *data, size_t size)
{
    if (log->tail_end != log->offset)
        log->tail_size = 0;
    log->tail_end = log->offset + size;
    size_t added = MIN(size, TAIL_SIZE);
    size_t kept = MIN(log->tail_size, TAIL_SIZE - added);
    memmove(log->tail, log->tail + log->tail_size - kept, kept);
    memcpy(log->tail + kept, data + size - added, added);
    log->tail_size = kept + added;
}

/* A sparse file can hold terabytes of zeros. Returns false if only zeros are left. */
static bool skip_hole(struct jitlog *log)
{
    off_t data = lseek(log->fd, log->offset, SEEK_DATA);
    if (data < 0)
        return errno != ENXIO;
    log->offset = MAX(log->offset, (u64)data);
    return true;
}

/* The number of bytes added to the window, or -1. */
static ssize_t read_chunk(struct jitlog *log)
{
    struct buf *window = &log->window;
    if (log->used) {
        window->size -= log->used;
        memmove(window->data, window->data + log->used, window->size);
        log->used = 0;
    }
    if (log->parser.in_zeros && !skip_hole(log))
        return 0;
    u8 *room = buf_extend(window, CHUNK_SIZE);
    ssize_t got = pread(log->fd, room, CHUNK_SIZE, log->offset);
    if (got < 0 && errno == ESPIPE)
        got = TEMP_FAILURE_RETRY(read(log->fd, room, CHUNK_SIZE));
    window->size -= CHUNK_SIZE - MAX(got, 0);
    if (got > 0) {
        remember_tail(log, room, got);
        log->offset += got;
    }
    return got;
}

static int parse_window(struct jitlog *log, struct jit_entry *entry, struct error *err)
{
    struct jit_parser *parser = &log->parser;
    if (log->used == log->window.size)
        return JITLOG_END;
    struct cursor in = cursor_of(log->window.data + log->used, log->window.size - log->used);
    if (!parser->format_known) {
        if (cursor_left(&in) < sizeof(u32))
            return JITLOG_END;
        parser->format_known = true;
        parser->info.is_dump = jitdump_has_magic(in);
    }
    int result = parser->info.is_dump ? jitdump_parse(parser, &in, entry, err)
                                      : perfmap_parse(parser, &in, entry);
    log->used = log->window.size - cursor_left(&in);
    return result;
}

static int reach_end(struct jitlog *log, struct jit_entry *entry)
{
    bool leftover = log->window.size > 0;
    if (leftover && log->complete && log->parser.format_known && !log->parser.info.is_dump) {
        buf_u8(&log->window, '\n');
        return parse_window(log, entry, NULL);
    }
    log->parser.info.cut = leftover;
    /* Many logs are followed at once, and most are quiet. */
    if (!leftover)
        buf_free(&log->window);
    return JITLOG_END;
}

int jitlog_next(struct jitlog *log, struct jit_entry *entry, struct error *err)
{
    if (log->failed)
        return JITLOG_END;
    for (int chunks = 0; chunks < CHUNKS_BEFORE_PAUSE; chunks++) {
        int result = parse_window(log, entry, err);
        if (result < 0) {
            log->failed = true;
            return fail(err, -result, "cannot read '%s': %s", log->name, err ? err->text : "");
        }
        if (result == JITLOG_ENTRY)
            return result;
        ssize_t got = read_chunk(log);
        if (got < 0) {
            log->failed = true;
            return fail_errno(err, "cannot read '%s'", log->name);
        }
        if (got == 0)
            return reach_end(log, entry);
    }
    return JITLOG_PAUSE;
}

void jitlog_supply(struct jitlog *log, u64 offset, const void *data, size_t size)
{
    if (offset > log->offset || offset + size <= log->offset)
        return;
    size_t known = log->offset - offset;
    buf_add(&log->window, (const u8 *)data + known, size - known);
    log->offset = offset + size;
}

const struct jitlog_info *jitlog_info(const struct jitlog *log)
{
    return &log->parser.info;
}

int jitlog_fd(const struct jitlog *log)
{
    return log->fd;
}

const char *jitlog_name(const struct jitlog *log)
{
    return log->name;
}

bool jitlog_is_dump_path(const char *path, u32 *nspid)
{
    const char *leaf = path_leaf(path);
    if (!starts_with(leaf, "jit-") || !isdigit((u8)leaf[4]))
        return false;
    char *rest;
    unsigned long number = strtoul(leaf + 4, &rest, 10);
    if (!ends_with(rest, ".dump") && !ends_with(rest, ".dump (deleted)"))
        return false;
    if (nspid)
        *nspid = number;
    return true;
}

bool jit_parser_accept(struct jit_parser *parser, struct jit_entry *entry, const char *name,
                       size_t name_size)
{
    if (entry->size > JITLOG_CODE_SIZE_MAX || entry->start + entry->size < entry->start ||
        (name && !name_size)) {
        parser->info.skipped++;
        return false;
    }
    if (name) {
        parser->name.size = 0;
        buf_add(&parser->name, name, MIN(name_size, JITLOG_NAME_MAX));
        entry->name = buf_cstr(&parser->name);
    }
    return entry->size > 0;
}
