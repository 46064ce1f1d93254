/* Inside perfio: the file layout's header, to and from the records that stand for it in a pipe. */
#pragma once

#include "stream/header.h"

#define PERF_MAGIC "PERFILE2"

struct file_section {
    u64 offset;
    u64 size;
};

/* A pipe stream has only the first two fields. */
struct file_header {
    char magic[8];
    u64 size;
    u64 attr_size;
    struct file_section attrs;
    struct file_section data;
    struct file_section event_types;
    u64 features[4];
};

enum {
    PIPE_HEADER_SIZE = 16
};

/* Whether a feature still holds once the stream has been unpacked and rewritten. */
bool layout_keeps_feature(u64 feature);

/* Appends the file's header to `records`, and says where its data lies. The size is 0 in a file
 * whose writer died. */
int layout_read(int fd, struct buf *records, struct file_section *data, struct error *err);

/* What a file's header gathers from the records. Zero is empty. */
struct layout {
    struct stream_header header;
    struct buf build_ids;
    struct buf tracing_data;
};

/* True if the record went into the header, and so does not belong in the data. */
bool layout_absorb(struct layout *layout, const struct record *record);
/* Appends what follows `data_size` bytes of data, and fills in the header that precedes them. */
void layout_encode(const struct layout *layout, u64 data_size, struct file_header *header,
                   struct buf *tail);
void layout_free(struct layout *layout);
