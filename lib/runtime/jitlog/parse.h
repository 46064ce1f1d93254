/* Private to jitlog: the two formats' parsers. Each takes whole lines or records off the front of
 * `in` until it has an entry, and returns JITLOG_END when it needs more bytes. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"
#include "runtime/jitlog/jitlog.h"

struct jit_parser {
    struct jitlog_info info;
    bool format_known;
    struct buf name;
    /* Perf maps: */
    bool in_long_line;
    bool in_zeros;
    /* Jitdumps: */
    bool header_read;
    struct buf unwind;
    size_t unwind_header_size;
    bool unwind_pending;
};

int perfmap_parse(struct jit_parser *parser, struct cursor *in, struct jit_entry *entry);

bool jitdump_has_magic(struct cursor in);
int jitdump_parse(struct jit_parser *parser, struct cursor *in, struct jit_entry *entry,
                  struct error *err);

/* Checks the entry's range and gives it the name, which is NULL for a move. False to skip it. */
bool jit_parser_accept(struct jit_parser *parser, struct jit_entry *entry, const char *name,
                       size_t name_size);
