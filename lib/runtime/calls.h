/* The instruction before a return address, read from the live process: evidence of which function
 * a frame called. */
#pragma once

#include "runtime/read/memory.h"
#include "symbols/cfi/instruction.h"
#include "symbols/unwind/hook.h"

enum call_kind {
    CALL_UNREAD, /* the process is out of reach */
    CALL_NONE,   /* so the address is no return address */
    CALL_INDIRECT,
    CALL_DIRECT,
};

struct call {
    enum call_kind kind;
    u64 target; /* of a direct one */
};

/* Remembers recent answers. Start with only `host` set. */
struct calls {
    struct walk_host *host;
    struct known_call {
        u64 address;
        u64 time; /* of the sample that it was read for */
        u32 process;
        enum call_kind kind;
        u64 target;
    } known[1024];
};

struct call call_before(struct calls *calls, const struct walk_frame *frame, u64 address);

/* Whether what was read of the code at `site` for a sample at `then` may still be relied on. */
bool code_is_fresh(const struct walk_frame *frame, struct site site, u64 then);

/* The instruction at `*address`, which it advances. FLOW_END if it cannot be read. */
struct instruction instruction_at(struct memory *memory, const struct cfi_arch *arch, u64 *address);

enum lead {
    LEADS_UNKNOWN,
    LEADS_THERE,
    LEADS_ELSEWHERE,
};

/* Whether `pc` is in the function at `start`, or in one that it ends by jumping to. */
enum lead function_leads_to(struct memory *memory, const struct cfi_arch *arch, u64 start, u64 pc);
