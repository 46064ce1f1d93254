/* Reads a JIT log whole, and again as it grows. Both must give the same methods. */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/file.h"
#include "runtime/jitlog/jitlog.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void list_methods(struct jitlog *log, struct buf *list)
{
    struct jit_entry entry;
    struct error err;
    for (int status; (status = jitlog_next(log, &entry, &err)) > 0;) {
        if (status != JITLOG_ENTRY)
            continue;
        buf_add(list, &entry.start, sizeof entry.start);
        buf_add(list, &entry.size, sizeof entry.size);
        buf_puts(list, entry.name ? entry.name : "moved");
        if (entry.unwind)
            buf_add(list, entry.unwind, entry.unwind_size);
    }
}

static void read_in_two(const u8 *data, size_t size, size_t first, struct buf *list)
{
    int fd = memfd_create("log", 0);
    struct jitlog *log = jitlog_from_fd(fd, "log");
    if (pwrite(fd, data, first, 0) < 0)
        abort();
    list_methods(log, list);
    if (pwrite(fd, data + first, size - first, first) < 0 || jitlog_rewind_if_rewritten(log))
        abort();
    jitlog_set_complete(log);
    list_methods(log, list);
    jitlog_close(log);
}

static void follow(const u8 *data, size_t size)
{
    struct buf whole = {0}, grown = {0};
    read_in_two(data, size, 0, &whole);
    read_in_two(data, size, size ? data[size - 1] * size / 256 : 0, &grown);
    if (whole.size != grown.size || (whole.size && memcmp(whole.data, grown.data, whole.size) != 0))
        abort();
    buf_free(&whole);
    buf_free(&grown);
}

static bool is_dump(const u8 *data, size_t size)
{
    return size >= 4 && (memcmp(data, "DTiJ", 4) == 0 || memcmp(data, "JiTD", 4) == 0);
}
