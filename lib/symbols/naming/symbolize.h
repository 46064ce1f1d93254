/* Names addresses from the store and from late symbols. It reads nothing in /proc, and trusts no
 * file but for its build-id. The symbolizer owns what it returns, and nothing moves before it is
 * freed. */
#pragma once

#include "base/buf.h"
#include "stream/tasks.h"

/* Borrowed for the life of the symbolizer. */
struct symbolize_options {
    const char *store;
    const char *const *symbol_paths; /* --symbols: folders or files, matched by build-id */
    size_t symbol_path_count;
    bool debuginfod; /* ask the servers in $DEBUGINFOD_URLS, if it is set */
    bool inlines;    /* --inline */
    bool lines;      /* --lines */
    bool keep_tiers; /* leave the tier marks in JIT names */
    /* Appends a JIT name less its tier mark. NULL leaves the marks too. */
    void (*without_tier)(struct buf *out, const char *name);
};

enum code_kind {
    CODE_UNMAPPED,
    CODE_NATIVE, /* the vdso too */
    CODE_JIT,    /* named JIT code, and any anonymous memory */
    CODE_KERNEL, /* its modules and BPF programs too */
};

/* A function, or all the nameless code of one image. With `lines` or `inlines`, one source
 * position in a function. Strings are as found: they may hold any byte. */
struct symbol {
    u32 index; /* dense, from 0 */
    enum code_kind kind;
    const char *name;          /* demangled, or less its tier mark; NULL if it has none */
    const char *raw_name;      /* as in the symbol table or the log */
    const char *module;        /* a path, "[kernel.kallsyms]", "[ext4]"; NULL if unmapped */
    const struct image *image; /* NULL if unmapped */
    const char *file;          /* NULL unless `lines` found one */
    u32 line;
    const struct symbol *inlined_in; /* the next frame towards the root, at the same address */
};

struct place {
    const struct symbol *symbol; /* never NULL */
    u64 symbol_offset;           /* of the address in its function; 0 if that has no name */
    u64 file_offset;             /* in the image; the address itself in the kernel or if unmapped */
};

struct symbolizer;

/* `tasks` is borrowed, and kept up to date by the caller. Its `user` fields are left alone. */
NEVER_NULL struct symbolizer *symbolizer_new(struct tasks *tasks,
                                             const struct symbolize_options *options);
void symbolizer_free(struct symbolizer *symbolizer);

/* Takes KSYMBOL records, which name BPF programs, and ignores the others. */
void symbolizer_apply(struct symbolizer *symbolizer, const struct record *record);

/* What is at `address` in the process as it is now, or in the kernel. For a return address, pass
 * address - 1. A repeated question costs one probe of a cache. */
struct place symbolize(struct symbolizer *symbolizer, const struct process *process, u64 address,
                       bool kernel);
