/* The user registers that a recorder must put beside a stack snapshot. */
#pragma once

#define UNWIND_REGS_X86_64 0xff0fffULL   /* all but the data segment registers, as perf asks */
#define UNWIND_REGS_ARM64 0x1ffffffffULL /* x0 to x30, sp and pc */

/* For attr.sample_regs_user on this machine. */
#ifdef __aarch64__
#define UNWIND_REGS_MASK UNWIND_REGS_ARM64
#else
#define UNWIND_REGS_MASK UNWIND_REGS_X86_64
#endif
