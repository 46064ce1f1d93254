#include "symbols/unwind/snapshot.h"

#include <elf.h>

#include "base/text.h"
#include "symbols/unwind/regs.h"

enum {
    PC = CFI_REGISTERS, /* beside the DWARF numbers in these tables */
    NONE,
};

/* DWARF numbers, in the order of perf's registers and of struct sigcontext. arm64 has the DWARF
 * order in both, followed by the program counter. */
static const u8 x86_in_sample[] = {0,    3,    2,    1,    4, 5, 6,  7,  PC, NONE, NONE, NONE,
                                   NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15};
static const u8 x86_in_signal[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, PC};

/* Offsets in the signal frame, from the stack pointer that the trampoline sees. */
enum {
    X86_LINK = 8,
    X86_REGISTERS = 40,
    X86_SEGMENTS = X86_REGISTERS + 18 * 8,
    X86_USER_CS = 0x33,
    ARM64_LINK = 128 + 8,
    ARM64_REGISTERS = 128 + 176 + 8,
    ARM64_EXTENSIONS = 128 + 176 + 288,
    ARM64_FPSIMD_MAGIC = 0x46508001,
};

const struct cfi_arch *snapshot_arch(const char *name, const struct perf_event_attr *attr)
{
    if (!name)
        return (u32)attr->sample_regs_user == (u32)UNWIND_REGS_ARM64 ? &cfi_arm64 : &cfi_x86_64;
    if (starts_with(name, "x86") || strcmp(name, "amd64") == 0)
        return &cfi_x86_64;
    return strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0 ? &cfi_arm64 : NULL;
}

static void set_register(const struct cfi_arch *arch, struct cfi_frame *frame, unsigned number,
                         u64 value)
{
    if (number == PC)
        frame->pc = value;
    /* x86-64 numbers rip as its return address, and the rows of PLT stubs read it. */
    if (number == PC && arch->machine == EM_X86_64)
        number = arch->return_address;
    if (number < CFI_REGISTERS && value != UNWIND_REG_UNKNOWN)
        cfi_set(frame, number, value);
}

bool snapshot_load(const struct cfi_arch *arch, u64 register_mask, const struct sample *sample,
                   struct cfi_frame *frame, struct cfi_stack *stack)
{
    if (sample->regs_abi != PERF_SAMPLE_REGS_ABI_64 || !sample->regs)
        return false;
    frame->known = 0;
    frame->pc = 0;
    for (size_t i = 0; register_mask; register_mask &= register_mask - 1, i++) {
        unsigned number = (unsigned)__builtin_ctzll(register_mask);
        if (arch->machine == EM_X86_64)
            number = number < COUNT_OF(x86_in_sample) ? x86_in_sample[number] : NONE;
        set_register(arch, frame, number, u64_at(sample->regs, i));
    }
    if (!frame->pc || !cfi_knows(frame, arch->sp))
        return false;
    *stack = (struct cfi_stack){frame->registers[arch->sp], sample->stack.data, sample->stack.size};
    return true;
}

static bool is_signal_frame(const struct cfi_arch *arch, const struct cfi_stack *stack, u64 sp)
{
    u64 link, flags, mark;
    if (arch->machine == EM_X86_64)
        return cfi_read(stack, sp, &flags) && flags < 8 && cfi_read(stack, sp + X86_LINK, &link) &&
               !link && cfi_read(stack, sp + X86_SEGMENTS, &mark) &&
               (mark & UINT64_MAX >> 16) == X86_USER_CS;
    return cfi_read(stack, sp + ARM64_LINK, &link) && !link &&
           cfi_read(stack, sp + ARM64_EXTENSIONS, &mark) && (u32)mark == ARM64_FPSIMD_MAGIC;
}

bool snapshot_leave_signal(const struct cfi_arch *arch, const struct cfi_stack *stack, u64 sp,
                           struct cfi_frame *frame)
{
    if (!is_signal_frame(arch, stack, sp))
        return false;
    bool x86 = arch->machine == EM_X86_64;
    u64 at = sp + (x86 ? X86_REGISTERS : ARM64_REGISTERS);
    size_t count = x86 ? COUNT_OF(x86_in_signal) : PC + 1;
    for (unsigned i = 0; i < count; i++) {
        u64 value = 0;
        cfi_read(stack, at + i * sizeof value, &value);
        set_register(arch, frame, x86 ? x86_in_signal[i] : i, value);
    }
    return true;
}

bool snapshot_left_stack(const struct cfi_arch *arch, const struct cfi_stack *stack, u64 sp,
                         const struct cfi_frame *interrupted)
{
    /* A stack_t follows the link. */
    u64 link = sp + (arch->machine == EM_X86_64 ? X86_LINK : ARM64_LINK), start, size;
    return cfi_read(stack, link + 8, &start) && cfi_read(stack, link + 24, &size) &&
           sp - start < size && interrupted->registers[arch->sp] - start >= size;
}
