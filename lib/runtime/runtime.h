/* The table of runtimes: all that the rest of the program knows of any one of them.
 *
 * A runtime is a folder that defines a `struct runtime`, and a line in table.c. Only `name` and
 * `language` are needed: a field that is left zero means that the runtime has no such thing.
 * Everything here is constant, and may be used from any thread. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/buildid.h"
#include "runtime/locks.h"

struct allocation_sink;
struct binary;
struct elf_reader;
struct error;
struct inspection;
struct jit_advice;
struct jit_process;
struct launch;
struct pids;
struct proc_maps;
struct runtime_logs;
struct runtime_reader;
struct runtime_waker;
struct side_maps;
struct walk_hook;

/* What a mapped file is to a runtime. */
enum file_role {
    FILE_FOREIGN,
    FILE_NATIVE,      /* a library of its own, with symbols like any other */
    FILE_COMPILED,    /* compiled methods, which have no symbols: only a log can name them */
    FILE_PART_LOGGED, /* native, but with code among it that only a log names */
    FILE_INTERPRETER, /* time in it is spent on behalf of a script */
};

/* A function's name in parts. Zero is empty; the caller frees both. */
struct short_name {
    struct buf function; /* with no signature, tag or file */
    struct buf file;     /* its script or assembly; empty if the name holds none */
};

/* The names of precompiled code, in files that another collector packed beside its samples. */
struct runtime_side_maps {
    struct side_maps *(*open)(const char *folder); /* NULL if it holds none */
    /* For an address in a mapped file, as `perf script` prints it. NULL, or valid until `close`. */
    const char *(*find)(struct side_maps *maps, s32 pid, const char *module, u64 address);
    void (*close)(struct side_maps *maps);
};

struct runtime {
    const char *name;     /* in the paths of made-up files, and in jitwake's output: "dotnet" */
    const char *language; /* in messages: ".NET" */

    /* How it is recognised. */
    const char *const *exports; /* its binary exports one of these; NULL ends the list */
    bool (*is_binary)(const struct binary *binary); /* where exports cannot tell */
    bool (*is_file)(const char *path);     /* by name, for where the contents are out of reach */
    bool (*is_launcher)(const char *path); /* a program of ours to start, that loads it later */
    enum file_role (*role_of_file)(const char *path);
    bool program_holds_code; /* compiled methods may lie inside the program's own file */

    /* What a launched command needs: it adds to our environment, and overrides nothing. Returns
     * whether it was the one to switch a log on. */
    bool (*prepare_launch)(const struct launch *launch);
    bool (*logs_if_launched)(const char *path); /* for an interpreter that can, in some versions */

    /* What a live process's version and settings allow, and how it is made to list its code. */
    void (*inspect)(struct jit_process *process, struct inspection *inspection);
    const struct runtime_waker *waker;
    const struct runtime_logs *logs; /* how its logs differ from the usual */

    const struct runtime_side_maps *side_maps;

    /* How its frames are walked. */
    u32 snapshot_size;            /* that its stacks need, where the usual one is too small */
    const struct walk_hook *walk; /* steps through its frames, within the native walk */
    const struct elf_reader *elf; /* reads the tables that it keeps in its own binaries */
    const char *const *roots;     /* fnmatch patterns of the names that begin a thread; NULL ends */
    const struct runtime_reader *reader; /* reads frames and names from its memory */

    /* Which of its waits are for locks. The first that matches counts; a zero row ends the list. */
    const struct lock_rule *locks;

    /* Has a live process sample the objects that it allocates, until the sink says stop or the
     * process ends. Returns 0, or a negative errno with a cause that speaks of "it". */
    int (*sample_allocations)(const struct jit_process *process, const struct allocation_sink *sink,
                              struct error *err);

    /* How its names are spelt. Each is false, and adds nothing, for a name of another shape. */
    bool (*spells)(const char *name); /* no other runtime writes names like this one */
    bool (*without_tier)(struct buf *out, const char *name);
    bool (*shorten)(const char *name, struct short_name *parts);
    const char *perfview_module; /* under which PerfView splits such a name into its parts */

    /* What to advise. */
    const char *names_fix;           /* when its code has no names; NULL if it is no JIT */
    const char *stacks_fix;          /* when stacks break in its compiled code */
    const char *debug_files_fix;     /* when its FILE_NATIVE libraries are stripped */
    const struct jit_advice *advice; /* for each obstacle; a zero row ends the list */
};

/* Any other JIT, known only by its perf map or jitdump. */
extern const struct runtime runtime_plain;

/* The table's rows have numbers from 1 to runtime_count(), which never change. 0 stands for NULL,
 * as does a number past the end. */
unsigned runtime_count(void);
const struct runtime *runtime_numbered(unsigned number);
unsigned runtime_number(const struct runtime *runtime);
/* Where one runtime hosts another, the one that counts. Either may be NULL. */
const struct runtime *runtime_foremost(const struct runtime *one, const struct runtime *other);

#define RUNTIME_EACH(runtime)                                            \
    for (const struct runtime *(runtime) = runtime_numbered(1); runtime; \
         (runtime) = runtime_numbered(runtime_number(runtime) + 1))

/* Recognising. Each gives NULL where there is no runtime. */

/* By the contents of an ELF file. It borrows `fd`. */
const struct runtime *runtime_of_binary(int fd);
/* By the contents of the files that a live process has mapped; each is read once for all
 * processes. `path`, unless NULL, gets the one that told, inside `maps`. */
const struct runtime *runtime_of_maps(pid_t pid, const struct proc_maps *maps, const char **path);
const struct runtime *runtime_of_process(pid_t pid);
/* Of a command that has yet to start, which is looked up in PATH. */
const struct runtime *runtime_of_command(const char *command);
/* The real path of that program, which the caller frees; or NULL. */
char *runtime_find_command(const char *command);
/* By a mapping's path alone, for a stream whose files are gone. */
const struct runtime *runtime_of_file(const char *path);
/* The runtime that gives a mapped file a role goes to `owner`, unless that is NULL. */
enum file_role runtime_file_role(const char *path, const struct runtime **owner);

/* Names. */

/* The runtime that writes names like this one; else runtime_plain. */
NEVER_NULL const struct runtime *runtime_of_name(const char *name);
/* Whether a stack that reaches this function is whole. */
bool runtime_is_root(const char *name);
/* Appends a logged name less the mark of the compiler that made this version of it. */
void runtime_name_without_tier(struct buf *out, const char *name);
/* Replaces the contents of `parts`. False, with both empty, if no runtime can shorten the name. */
bool runtime_shorten(const char *name, struct short_name *parts);

/* Named JIT code is mapped from "/jit/ID/RUNTIME-PID.jit", a file that exists only in the store,
 * under its build-id. The caller frees the path. */
NEVER_NULL char *runtime_image_path(const struct runtime *runtime, s32 pid,
                                    const struct build_id *id);
/* NULL for any other path. */
const struct runtime *runtime_of_image(const char *path);
/* The same, only where the functions in it are an interpreter's scripts. */
const struct runtime *runtime_of_scripts(const char *path);
