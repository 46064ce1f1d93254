/* Finds functions in one of the store's symbol files. A large one stays on disk, and only the names
 * that were asked for take memory. */
#pragma once

#include "base/buildid.h"
#include "base/ivmap.h"
#include "symbols/elf/elffile.h"

struct lookup;

/* Takes over `fd`, which may be negative. NULL unless it is an ELF file with that id. */
struct lookup *lookup_open(int fd, const struct build_id *id);
void lookup_close(struct lookup *lookup);

const struct elf_layout *lookup_layout(const struct lookup *lookup);
/* Whether it came from a full symbol table. */
bool lookup_is_complete(const struct lookup *lookup);

/* The name of the function at a linked address, and its start; NULL if there is none. The name
 * lasts until lookup_close, at an address that no other function's shares. */
const char *lookup_find(struct lookup *lookup, u64 address, u64 *start);
/* Of a file that stays on disk, the functions found so far, with their names as values. */
const struct ivmap *lookup_found(const struct lookup *lookup);
/* That file, or NULL for one that was read whole. */
struct elffile *lookup_file(struct lookup *lookup);
