/* Writes records as perf.data. The first failure sticks, and flush and close report it. */
#pragma once

#include "base/msg.h"
#include "stream/record.h"

struct writer;

/* Both borrow `fd`. The file layout needs one that can seek, and moves ATTR, FEATURE, BUILD_ID
 * and TRACING_DATA records into the file's header. */
struct writer *writer_pipe(int fd);
struct writer *writer_file(int fd);

void writer_record(struct writer *writer, const struct record *record);
/* One or more whole records, as the encoders make them. */
void writer_bytes(struct writer *writer, const void *records, size_t size);
/* Whole records of the kernel's that lie in a file, which must stay open until the next flush. */
void writer_span(struct writer *writer, int fd, u64 offset, size_t size);
void writer_round(struct writer *writer);

bool writer_failed(const struct writer *writer);
bool writer_holds_data(const struct writer *writer);
/* For the last stage that needs samples fresh: they may wait longer than other records. */
void writer_gather_samples(struct writer *writer);
/* How long after one flush a live stage should make the next. */
unsigned writer_patience_ms(const struct writer *writer);
/* Once a failure has been flushed, this is the size of the output's whole records. */
u64 writer_size(const struct writer *writer);
int writer_flush(struct writer *writer, struct error *err);
/* Completes the output and frees the writer. */
int writer_close(struct writer *writer, struct error *err);
/* Closes it after work that ended with `status`, and returns the first failure. Failed work that
 * wrote nothing leaves not even a header. */
int writer_finish(struct writer *writer, int status, struct error *err);
