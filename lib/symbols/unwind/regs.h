/* The user registers that a recorder must put beside a stack snapshot. */
#pragma once

#define UNWIND_REGS_X86_64 0xff0fffULL   /* all but the data segment registers, as perf asks */
#define UNWIND_REGS_ARM64 0x1ffffffffULL /* x0 to x30, sp and pc */

/* Stands for a register that the recorder could not read. It is no address on either machine. */
#define UNWIND_REG_UNKNOWN 0xdeadfa11deadfa11ULL

/* For attr.sample_regs_user on this machine, and where the main ones then stand in a sample. */
#ifdef __aarch64__
#define UNWIND_REGS_MASK UNWIND_REGS_ARM64
enum {
    UNWIND_REG_ARGUMENT = 0, /* a call's first */
    UNWIND_REG_FP = 29,
    UNWIND_REG_SP = 31,
    UNWIND_REG_PC = 32,
    UNWIND_REG_COUNT = 33,
};
#else
#define UNWIND_REGS_MASK UNWIND_REGS_X86_64
enum {
    UNWIND_REG_ARGUMENT = 5,
    UNWIND_REG_FP = 6,
    UNWIND_REG_SP = 7,
    UNWIND_REG_PC = 8,
    UNWIND_REG_COUNT = 20,
};
#endif
