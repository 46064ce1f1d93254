/* The half after the stop: works out the mappings that name each sample's JIT frames. It reads
 * only the stream and the journal. */
#pragma once

#include "code.h"
#include "perfio/reader.h"
#include "perfio/writer.h"

struct jit_plan;

/* Reads the whole stream, writes a symbol file per process to the store, and notes why any code
 * stays unnamed. The plan borrows `library`. Returns NULL on failure. */
struct jit_plan *jit_plan_make(struct reader *reader, struct jit_library *library,
                               const char *store, struct error *err);
/* Give it the same stream's samples in their written order: it writes what must precede each. */
void jit_plan_write(struct jit_plan *plan, const struct record *sample, struct writer *writer);
void jit_plan_free(struct jit_plan *plan);
