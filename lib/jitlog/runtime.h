/* The runtimes that compile code as they run, and how their code appears in a resolved stream. */
#pragma once

#include "base/buf.h"
#include "base/buildid.h"

enum jit_runtime {
    JIT_NONE,
    JIT_DOTNET,
    JIT_JAVA,
    JIT_NODE,
    JIT_PYTHON,
    JIT_OTHER,
};

/* "dotnet", "java", "node", "python" or "jit". */
const char *jit_runtime_name(enum jit_runtime runtime);
/* The runtime that a mapped file gives away, such as libcoreclr.so; else JIT_NONE. */
enum jit_runtime jit_runtime_of_file(const char *path);
/* The runtime that writes names like this one; else JIT_OTHER. */
enum jit_runtime jit_runtime_of_symbol(const char *name);
/* What makes the runtime log its code, as the fix of a problem. */
const char *jit_runtime_fix(enum jit_runtime runtime);

/* Named JIT code is mapped from "/jit/ID/RUNTIME-PID.jit", a file that exists only in the store,
 * under its build-id. The caller frees the path. */
char *jit_image_path(enum jit_runtime runtime, s32 pid, const struct build_id *id);
/* JIT_NONE for any other path. */
enum jit_runtime jit_image_runtime(const char *path);

/* Appends a logged name less its tier mark: .NET's "[OptimizedTier1]", the '*' of V8's "JS:*f". */
void jit_name_without_tier(struct buf *out, const char *name);
