/* The assemblies that a process has mapped, those inside a single-file program too. They are read
 * from their files, so they stay in reach after it has gone. */
#pragma once

#include <sys/types.h>

#include "runtime/dotnet/methods/spelling.h"

struct loaded;

NEVER_NULL struct loaded *loaded_new(pid_t pid);
void loaded_free(struct loaded *loaded);
/* Says that the process may have mapped more. It is looked at when something is next missed. */
void loaded_expect_more(struct loaded *loaded);

/* Each replaces the contents of `out` with a method's name. `token` is 0 for a method that has no
 * metadata, and `assembly` is NULL if it is not known. */
void loaded_spell(struct loaded *loaded, const char *assembly, u32 token,
                  const struct method_words *words, struct buf *out);
/* For ReadyToRun code, of which an event gives only the start. Returns its size, or 0 if that or
 * its name cannot be found. */
u32 loaded_spell_code(struct loaded *loaded, u64 start, const struct method_words *words,
                      struct buf *out);
