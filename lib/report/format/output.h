/* Where a format writes: stdout, or a file that appears whole or not at all. */
#pragma once

#include "base/file.h"

/* Set `path`, and append to `text`. Nothing is opened before the first flush. */
struct output {
    const char *path; /* NULL for stdout; borrowed */
    struct buf text;
    bool opened;
    struct atomic_file file; /* with no `temporary` when it is written in place */
    int status;              /* the first failure; later writes are dropped */
    struct error err;
};

enum {
    OUTPUT_CHUNK = 128 << 10
};

void output_flush(struct output *output);
/* Keeps the file if `keep` and all was written. Returns `status`. */
int output_close(struct output *output, bool keep);

/* Call it between items. False once writing has failed. */
static inline bool output_drain(struct output *output)
{
    if (output->text.size >= OUTPUT_CHUNK)
        output_flush(output);
    return output->status == 0;
}
