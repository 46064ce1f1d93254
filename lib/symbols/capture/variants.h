/* perf takes two mappings of one path for one file, whatever their build-ids. So the second file
 * to have a path is "/./PATH", the third "/././PATH", and so on. */
#pragma once

#include "base/buf.h"
#include "base/buildid.h"
#include "base/intern.h"
#include "base/map.h"

/* Zero is empty. */
struct variants {
    struct intern paths;
    struct intern ids;
    struct map count_by_path;
    struct map by_file; /* from a path's and an id's index to its number, from 1 */
};

/* Appends the path that this file goes by. */
void variants_spell(struct variants *variants, const char *path, const struct build_id *id,
                    struct buf *out);
/* Forgets the files that have left the store, since no mapping that is kept refers to them. */
void variants_keep_stored(struct variants *variants, const char *store);
void variants_free(struct variants *variants);
