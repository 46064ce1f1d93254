#include "runtime/walk/prologues.h"

#include <stdlib.h>

#include "runtime/walk/host.h"
#include "symbols/cfi/infer.h"

enum {
    CACHE_SIZE = 8192
};

struct cached_row {
    u64 address; /* less one for a return address */
    u64 time;
    const struct cfi_row *row;
    u32 process;
};

static struct instruction fetch(void *memory, const struct cfi_arch *arch, u64 *address)
{
    return instruction_at(memory, arch, address);
}

/* NULL if the code cannot be read. */
static const struct cfi_row *row_of(struct prologues *prologues, const struct walk_frame *frame)
{
    u64 address = frame->regs.pc - !frame->interrupted;
    u32 process = frame->process->index * 2 + frame->interrupted;
    if (!prologues->cache)
        prologues->cache = xcalloc(CACHE_SIZE, sizeof *prologues->cache);
    struct cached_row *cached =
        &prologues->cache[((address + process) * GOLDEN_RATIO >> 32) % CACHE_SIZE];
    const struct cfi_row *known =
        cached->address == address && cached->process == process ? cached->row : NULL;
    if (known && code_is_fresh(frame, frame->site, cached->time))
        return known;
    struct memory *memory = walk_host_memory(prologues->calls.host, frame);
    if (memory)
        memory_u8(memory, address);
    if (!memory || memory->bad)
        return known;
    const struct cfi_row *row = cfi_infer_method(frame->arch, fetch, memory, frame->regs.pc,
                                                 !frame->interrupted, &prologues->rows);
    *cached = (struct cached_row){address, frame->sample->who.time, row, process};
    return row;
}

static bool is_return_address(struct prologues *prologues, const struct walk_frame *frame, u64 pc)
{
    return sites_find(frame->sites, pc - 1).kind != SITE_UNMAPPED &&
           call_before(&prologues->calls, frame, pc).kind != CALL_NONE;
}

/* A method whose end is out of sight has a loop or many blocks, and so keeps a frame pointer. */
enum hook_result prologues_step(struct prologues *prologues, struct walk_frame *frame)
{
    const struct cfi_arch *arch = frame->arch;
    const struct cfi_row *row = row_of(prologues, frame);
    if (!row && prologues->often_frameless)
        walk_may_skip(frame);
    if (!row || row->kind != CFI_CALL)
        return HOOK_PASS;

    struct cfi_frame caller = frame->regs;
    bool has_record = cfi_restores_frame_pointer(arch, row);
    enum cfi_result result = cfi_step(arch, row, &frame->stack, &caller);
    if (result == CFI_PAST_STACK)
        return HOOK_CHAIN;
    bool by_record = has_record && cfi_knows(&frame->regs, arch->fp) &&
                     caller.registers[arch->sp] == frame->regs.registers[arch->fp] + 16;
    if (result == CFI_DONE &&
        (by_record || is_return_address(prologues, frame, walk_code_address(arch, caller.pc)))) {
        caller.known &= 1U << arch->sp | 1U << arch->fp;
        frame->regs = caller;
        return HOOK_CALLER;
    }
    if (!has_record)
        walk_may_skip(frame);
    return HOOK_PASS;
}

enum hook_result prologues_follow(struct prologues *prologues, struct walk_frame *frame)
{
    const struct cfi_row *row = row_of(prologues, frame);
    if (row ? row->kind == CFI_CALL && !cfi_restores_frame_pointer(frame->arch, row)
            : prologues->often_frameless)
        walk_may_skip(frame);
    return HOOK_CALLER;
}

void prologues_free(struct prologues *prologues)
{
    intern_free(&prologues->rows);
    free(prologues->cache);
}
