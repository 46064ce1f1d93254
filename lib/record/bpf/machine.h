/* How this machine's kernel lays out struct pt_regs, which is part of its ABI. */
#pragma once

#include "base/base.h"
#include "symbols/unwind/regs.h"

#ifdef __aarch64__
enum {
    PT_REGS_FP = 29,
    PT_REGS_SP = 31,
    PT_REGS_WORDS = 34,
    PT_REGS_CALL = 8,
    PT_REGS_ARGUMENT_1 = 0,
    PT_REGS_ARGUMENT_2 = 1,
};

/* Fills a sample's registers. False for a 32-bit program. */
static inline bool regs_from_kernel(const unsigned long long *kernel, u64 regs[UNWIND_REG_COUNT])
{
    for (size_t i = 0; i < UNWIND_REG_COUNT; i++)
        regs[i] = kernel[i];
    return !(kernel[33] & 0x10); /* the mode in pstate */
}
#else
enum {
    PT_REGS_FP = 4,
    PT_REGS_SP = 19,
    PT_REGS_WORDS = 21,
    PT_REGS_CALL = 15,
    PT_REGS_ARGUMENT_1 = 14,
    PT_REGS_ARGUMENT_2 = 13,
};

static inline bool regs_from_kernel(const unsigned long long *kernel, u64 regs[UNWIND_REG_COUNT])
{
    /* ax bx cx dx si di bp sp ip flags cs ss r8 to r15 */
    static const u8 places[UNWIND_REG_COUNT] = {10, 5,  11, 12, 13, 14, 4, 19, 16, 18,
                                                17, 20, 9,  8,  7,  6,  3, 2,  1,  0};
    for (size_t i = 0; i < UNWIND_REG_COUNT; i++)
        regs[i] = kernel[places[i]];
    return (u16)kernel[17] != 0x23; /* the code segment */
}
#endif
