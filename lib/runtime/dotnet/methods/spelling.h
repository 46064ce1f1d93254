/* Spells a method as .NET's perf map does: "RETURN [Assembly] Type::Method(PARAMETERS)".
 *
 * Events give a signature in an older notation, which leaves out the assembly and the outer types
 * of each class. Those are only in the metadata of the method's own assembly. */
#pragma once

#include "runtime/dotnet/methods/image.h"

/* As an event has them. */
struct method_words {
    const char *type;
    const char *name;
    const char *signature;
};

/* Each of these two replaces the contents of `out`. False if that row is another method's. */
bool spell_from_image(const struct image *image, u32 row, const char *assembly,
                      const struct method_words *words, struct buf *out);
/* For a method with no metadata in reach, as one that was made at run time. Exact unless its
 * signature names a nested type or one from another assembly. `assembly` may be NULL. */
void spell_from_event(const char *assembly, const struct method_words *words, struct buf *out);

/* The row of the one method that these words describe, or 0. */
u32 find_method_row(struct image *image, const struct method_words *words);
