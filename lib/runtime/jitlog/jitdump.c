/* The format of tools/perf/Documentation/jitdump-specification.txt in Linux. */
#include <byteswap.h>
#include <errno.h>

#include "runtime/jitlog/parse.h"

enum {
    MAGIC = 0x4a695444,
    NEWEST_VERSION = 2,
    FILE_HEADER_SIZE = 40,
    FILE_HEADER_MAX = 4096,
    FLAG_ARCH_TIMESTAMP = 1,
    PREFIX_SIZE = 16,
};

enum {
    CODE_LOAD = 0,
    CODE_MOVE = 1,
    CODE_UNWINDING_INFO = 4,
};

bool jitdump_has_magic(struct cursor in)
{
    u32 magic = cursor_u32(&in);
    return magic == MAGIC || magic == bswap_32(MAGIC);
}

static int parse_header(struct jit_parser *parser, struct cursor *in, struct error *err)
{
    struct cursor header = *in;
    if (cursor_u32(&header) != MAGIC)
        return fail(err, EINVAL, "the jitdump comes from a machine of the other byte order");
    u32 version = cursor_u32(&header);
    u32 size = cursor_u32(&header);
    cursor_take(&header, 2 * sizeof(u32)); /* the machine, and padding */
    u32 pid = cursor_u32(&header);
    u64 time = cursor_u64(&header);
    u64 flags = cursor_u64(&header);
    if (header.bad)
        return 0;
    if (version > NEWEST_VERSION || size < FILE_HEADER_SIZE || size > FILE_HEADER_MAX ||
        flags & ~(u64)FLAG_ARCH_TIMESTAMP)
        return fail(err, EINVAL,
                    "the jitdump's header is corrupt (version %u, size %u, flags %#llx)", version,
                    size, (unsigned long long)flags);
    if (size > cursor_left(in))
        return 0;
    cursor_take(in, size);
    parser->header_read = true;
    parser->info.pid = pid;
    parser->info.header_time = time;
    parser->info.arch_clock = flags;
    return 0;
}

static bool parse_load(struct jit_parser *parser, struct cursor body, struct jit_entry *entry)
{
    cursor_take(&body, 2 * sizeof(u32) + sizeof(u64)); /* pid, tid and vma */
    entry->start = cursor_u64(&body);
    entry->size = cursor_u64(&body);
    cursor_u64(&body); /* its index */
    const char *name = cursor_string(&body);
    if (parser->unwind_pending) {
        parser->unwind_pending = false;
        entry->unwind = parser->unwind.data;
        entry->unwind_size = parser->unwind.size;
        entry->unwind_header_size = parser->unwind_header_size;
    }
    parser->info.skipped += body.bad;
    return !body.bad && jit_parser_accept(parser, entry, name, strlen(name));
}

static bool parse_move(struct jit_parser *parser, struct cursor body, struct jit_entry *entry)
{
    cursor_take(&body, 2 * sizeof(u32) + sizeof(u64));
    entry->moved_from = cursor_u64(&body);
    entry->start = cursor_u64(&body);
    entry->size = cursor_u64(&body);
    parser->info.skipped += body.bad;
    return !body.bad && jit_parser_accept(parser, entry, NULL, 0);
}

static void parse_unwinding(struct jit_parser *parser, struct cursor body)
{
    u64 size = cursor_u64(&body);
    u64 header_size = cursor_u64(&body);
    cursor_u64(&body); /* how much of it is mapped */
    const void *data = cursor_take(&body, size);
    parser->unwind_pending = !body.bad && header_size <= size;
    if (!parser->unwind_pending) {
        parser->info.skipped++;
        return;
    }
    parser->unwind.size = 0;
    buf_add(&parser->unwind, data, size);
    parser->unwind_header_size = header_size;
}

int jitdump_parse(struct jit_parser *parser, struct cursor *in, struct jit_entry *entry,
                  struct error *err)
{
    if (!parser->header_read) {
        int result = parse_header(parser, in, err);
        if (!parser->header_read)
            return result;
    }
    while (cursor_left(in) >= PREFIX_SIZE) {
        struct cursor rest = *in;
        u32 type = cursor_u32(&rest);
        u32 size = cursor_u32(&rest);
        *entry = (struct jit_entry){.time = cursor_u64(&rest)};
        if (size < PREFIX_SIZE || size > JITLOG_RECORD_MAX)
            return fail(err, EINVAL, "the jitdump has a corrupt record, of %u bytes", size);
        struct cursor body = cursor_slice(&rest, size - PREFIX_SIZE);
        if (rest.bad)
            break;
        *in = rest;
        if (type == CODE_UNWINDING_INFO)
            parse_unwinding(parser, body);
        else if ((type == CODE_LOAD && parse_load(parser, body, entry)) ||
                 (type == CODE_MOVE && parse_move(parser, body, entry)))
            return JITLOG_ENTRY;
    }
    return JITLOG_END;
}
