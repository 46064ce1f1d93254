/* For interpreters whose loop runs many frames, keeps the address of the innermost in a register,
 * and may hand over to compiled code that does the same. */
#pragma once

#include "runtime/read/segments.h"
#include "runtime/script/interpreter.h"

/* Where an interpreter's code is, less exports.base. */
struct script_code {
    struct extent binary;
    struct extent loop;
};

enum script_role {
    SCRIPT_BUILT_IN,  /* no loop runs it */
    SCRIPT_EVALUATED, /* by the loop that runs its caller */
    SCRIPT_ENTRY,     /* a loop was entered for it, and returns with it */
};

/* False unless `address` is in a function of the binary, which is then taken to be the loop. */
bool script_find_code(struct reading *reading, u64 address, struct script_code *code);
bool script_in_binary(const struct reading *reading, const struct script_code *code, u64 address);

/* Marks the native frames that evaluate, and gives each the frames that it runs. Returns how many
 * frames have their place. */
size_t script_place_in_loops(const struct reading *reading, const struct script_code *code,
                             struct script_stack *stack,
                             enum script_role (*role_of)(const struct script_frame *frame));

/* Whether the address is in the binary, and follows a call. */
bool script_returns_to_binary(struct reading *reading, const struct script_code *code,
                              const struct cfi_arch *arch, u64 address);
