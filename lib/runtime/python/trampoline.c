#include "runtime/python/trampoline.h"

#include <elf.h>
#include <stdlib.h>

#include "base/map.h"
#include "runtime/runtime.h"

extern const struct runtime runtime_python;

static bool is_interpreter(struct map *by_image, struct site site)
{
    if (site.kind != SITE_NATIVE)
        return false;
    struct map_slot *slot = map_put_in_cache(by_image, site.image->index);
    if (!slot->number)
        slot->number = 1 + (runtime_of_file(site.image->path) == &runtime_python);
    return slot->number == 2;
}

/* On x86-64 a trampoline takes 16 bytes, between two frames of the interpreter. */
static enum hook_result step(void *state, struct walk_frame *frame)
{
    const struct cfi_arch *arch = frame->arch;
    struct cfi_frame *regs = &frame->regs;
    if (frame->site.kind != SITE_JIT || arch->machine != EM_X86_64 || !cfi_knows(regs, arch->sp) ||
        !is_interpreter(state, frame->callee))
        return HOOK_PASS;
    u64 sp = regs->registers[arch->sp], slot, pc;
    if (!cfi_read(&frame->stack, sp, &slot) || !cfi_read(&frame->stack, sp + 8, &pc) ||
        !is_interpreter(state, sites_find(frame->sites, pc - 1)))
        return HOOK_PASS;
    if (cfi_knows(regs, arch->fp) && regs->registers[arch->fp] == sp)
        cfi_set(regs, arch->fp, slot);
    cfi_set(regs, arch->sp, sp + 16);
    regs->pc = pc;
    return HOOK_CALLER;
}

static void *open_hook(struct walk_host *host, const char *store)
{
    (void)host;
    (void)store;
    return xcalloc(1, sizeof(struct map));
}

static void close_hook(void *state)
{
    map_free(state);
    free(state);
}

const struct walk_hook python_trampoline_hook = {
    .open = open_hook, .close = close_hook, .step = step, .skips_described = true};
