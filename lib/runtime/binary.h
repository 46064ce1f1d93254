/* A quick look inside a 64-bit ELF file: a few small reads, however large the file is. */
#pragma once

#include "os/gate.h"
#include "os/maps.h"

enum {
    BINARY_HEAD_SIZE = 4096,
    BINARY_TEXT_SIZE = 64,
};

struct binary {
    int fd; /* borrowed */
    u8 head[BINARY_HEAD_SIZE];
    size_t head_size;
    /* Offsets in the file, or 0: */
    u64 symbols;
    u64 strings;
    u64 gnu_hash;
    u64 sysv_hash;
};

/* The very file that a process has mapped there, and no other that has its path now. `info` may be
 * NULL. A negative errno on failure. */
int binary_open_mapped(struct gate *gate, pid_t pid, const struct proc_mapping *mapping,
                       struct stat *info);

/* False unless it is such a file. There is nothing to close. */
bool binary_open(struct binary *binary, int fd);
/* Whether it defines that dynamic symbol. Its linked `address` and its `size` may be NULL. */
bool binary_export(const struct binary *binary, const char *name, u64 *address, u64 *size);

/* The one look that reads the whole file: it copies the first string that begins with `text`, or
 * else makes `found` empty. */
bool binary_find_text(int fd, const char *text, char found[BINARY_TEXT_SIZE]);

/* Whether the file's name is `stem`, with at most a version, ".so" or " (deleted)" after it. */
bool binary_is_named(const char *path, const char *stem);
