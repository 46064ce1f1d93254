/* Follows a table through a process's memory, as the BPF programs do. */
#pragma once

#include "runtime/read/memory.h"
#include "runtime/script/table.h"
#include "stream/sample.h"

/* Whether the process is one that the table holds for. */
bool script_table_holds(struct memory *memory, const struct script_table *table);
/* A `struct script_copy`, valid until the next call. */
struct bytes script_follow(struct memory *memory, const struct script_table *table,
                           u64 thread_pointer);
/* The `state_key` of the first group's last state, which is the oldest thread's; or 0. */
u64 script_oldest_key(struct memory *memory, const struct script_table *table);
