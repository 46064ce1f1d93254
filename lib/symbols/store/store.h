/* The store: a folder in the layout of perf's build-id cache, which `perf --buildid-dir` reads.
 *
 *     .build-id/xx/rest/elf             symbols and segments
 *     .build-id/xx/rest/vdso            the same for a vdso, under the name that perf expects
 *     .build-id/xx/rest/unwind          call frame information, as an ELF file
 *     .build-id/xx/rest/debug           a downloaded debug file
 *     [kernel.kallsyms]/ID/kallsyms     the kernel's and its modules' functions
 *
 * A store that has a size limit holds its large files packed (io/packed.h), which perf cannot read:
 * see export.h.
 *
 * `store` is the folder's path. A file appears whole or not at all, and any number of processes
 * and threads may share a store. The caller frees returned strings. */
#pragma once

#include "base/buildid.h"
#include "base/file.h"
#include "symbols/elf/symtab.h"

enum store_part {
    STORE_ELF,
    STORE_VDSO,
    STORE_KALLSYMS,
    STORE_UNWIND,
    STORE_DEBUG,
};

/* The parts before this one give names, and are all that an archive needs. */
enum {
    STORE_NAMING_PARTS = STORE_UNWIND
};

/* `option` (the value of --store) if it is not NULL, else $PERFPIPE_STORE, else a folder in the
 * user's cache. */
NEVER_NULL char *store_locate(const char *option);
/* For a writer: makes the folder, and checks that it can be written. */
int store_create(const char *store, struct error *err);

/* The part's path inside any store, and inside this one. */
NEVER_NULL char *store_relative_path(const struct build_id *id, enum store_part part);
NEVER_NULL char *store_path(const char *store, const struct build_id *id, enum store_part part);

/* A descriptor to read, or a negative errno. For a naming part it first waits for any writer that
 * has promised the entry; for the others it never waits. */
int store_open(const char *store, const struct build_id *id, enum store_part part);
/* The same with no waiting, for a writer. */
int store_peek(const char *store, const struct build_id *id, enum store_part part);
/* Whether the part is there now. */
bool store_has(const char *store, const struct build_id *id, enum store_part part);

/* Makes readers of the part's entry wait until the returned descriptor is closed, so that a writer
 * can pass records on before their symbols are written. A negative errno on failure. */
int store_promise(const char *store, const struct build_id *id, enum store_part part);
/* Starts a part, new or replaced. Write to `file->fd`, then pass the outcome (0 or a negative
 * errno) to store_end, which commits or abandons it. */
int store_begin(const char *store, const struct build_id *id, enum store_part part,
                struct atomic_file *file, struct error *err);
int store_end(struct atomic_file *file, int status, struct error *err);

/* Whether a mapping's path is that of named JIT code, "/jit/ID/NAME.jit", which is no file but in
 * the store. */
bool store_is_jit_path(const char *path);
/* Writes a JIT symbol file, as elf_write_jit describes it. */
int store_add_jit(const char *store, const struct build_id *id, const struct symtab *table,
                  struct error *err);
