/* The instruction decoders, and the search that works out a row with them. The first byte chooses
 * the machine; the rest is code, which is entered at several places. */
#include <stdlib.h>

#include "symbols/cfi/infer.h"

enum {
    CODE_START = 0x1000,
    CODE_SIZE_MAX = 2048,
    ENTRIES = 4,
    STACK_BASE = 0x7000,
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* Code with no bounds: it repeats throughout the address space. */
static struct instruction fetch(void *source, const struct cfi_arch *arch, u64 *address)
{
    struct cursor in = *(struct cursor *)source;
    cursor_take(&in, (*address - CODE_START) % cursor_left(&in));
    size_t before = cursor_left(&in);
    struct instruction instruction = cfi_decode_instruction(arch, &in);
    *address += before - cursor_left(&in);
    return instruction;
}

static void step(const struct cfi_arch *arch, const struct cfi_row *row, struct cursor words)
{
    if (row->kind != CFI_CALL && row->kind != CFI_MISSING)
        abort();
    struct cfi_frame frame = {0};
    cfi_set(&frame, arch->sp, STACK_BASE);
    cfi_set(&frame, arch->fp, STACK_BASE + 32);
    if (row->kind == CFI_CALL)
        cfi_step(arch, row, &(struct cfi_stack){STACK_BASE, words.at, cursor_left(&words)}, &frame);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    if (size < 2 || --size > CODE_SIZE_MAX)
        return 0;
    const struct cfi_arch *arch = *data++ & 1 ? &cfi_arm64 : &cfi_x86_64;
    struct cursor all = cursor_of(data, size);
    for (struct cursor in = all; cursor_left(&in) && !in.bad;) {
        const u8 *start = in.at;
        cfi_decode_instruction(arch, &in);
        if (in.at == start && !in.bad)
            abort();
    }

    struct ivmap code = {0};
    struct intern pool = {0};
    ivmap_put(&code, (struct interval){CODE_START, CODE_START + size, 0, (void *)data});
    for (size_t i = 0; i < ENTRIES; i++) {
        u64 address = CODE_START + (i * size / ENTRIES & ~3ULL);
        step(arch, cfi_infer(arch, &code, address, i % 2, &pool), all);
        step(arch, cfi_infer_method(arch, fetch, &all, address, i % 2, &pool), all);
    }
    ivmap_free(&code);
    intern_free(&pool);
    return 0;
}
