/* Rows and expressions give what the DWARF standard says, and nonsense is refused. */
#include "check.h"
#include "eh_frame.h"
#include "symbols/cfi/infer.h"

enum {
    SP = 0x7000
};

static const u64 words[] = {100, 101, 102, 103, 104, 105, 106, 107};
static const struct cfi_stack stack = {SP, (const u8 *)words, sizeof words};

#define BYTES(...) (const u8[]){__VA_ARGS__}, sizeof((const u8[]){__VA_ARGS__})

static struct cfi_frame frame_of(const struct cfi_arch *arch)
{
    struct cfi_frame frame = {0};
    cfi_set(&frame, arch->sp, SP);
    cfi_set(&frame, arch->fp, SP + 32);
    cfi_set(&frame, arch->return_address, 0x4242);
    return frame;
}

static enum cfi_result step(const struct cfi_arch *arch, struct cfi_frame *frame, const u8 *program,
                            size_t size)
{
    struct cfi_table *table = table_of_program(arch, program, size);
    const struct cfi_row *row = cfi_row_at(table, FUNCTION_START);
    enum cfi_result result =
        row->kind == CFI_CALL ? cfi_step(arch, row, &stack, frame) : CFI_INVALID;
    cfi_close(table);
    return result;
}

/* The expression's value, or minus the reason why it has none. */
static s64 value_of(const u8 *expression, size_t size)
{
    u8 program[128] = {DW_CFA_val_expression, 16, (u8)size};
    memcpy(program + 3, expression, size);
    struct cfi_frame frame = frame_of(&cfi_x86_64);
    enum cfi_result result = step(&cfi_x86_64, &frame, program, size + 3);
    return result == CFI_DONE ? (s64)frame.pc : -(s64)result;
}

static void expressions_compute(void)
{
    CHECK_EQ(value_of(BYTES(DW_OP_nop)), SP + 8); /* it begins with the frame address */
    CHECK_EQ(value_of(BYTES(DW_OP_lit7, DW_OP_lit2, DW_OP_minus)), 5);
    CHECK_EQ(value_of(BYTES(DW_OP_const1s, 0xf7, DW_OP_lit2, DW_OP_div, DW_OP_abs)), 4);
    CHECK_EQ(value_of(BYTES(DW_OP_const1s, 0xf0, DW_OP_lit2, DW_OP_shra, DW_OP_neg)), 4);
    CHECK_EQ(value_of(BYTES(DW_OP_const1s, 0xff, DW_OP_lit1, DW_OP_lt)), 1);
    CHECK_EQ(value_of(BYTES(DW_OP_breg6, 0x78, DW_OP_deref)), 103);
    CHECK_EQ(value_of(BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot)), 2);
    CHECK_EQ(value_of(BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot, DW_OP_pick, 2)), 3);
    CHECK_EQ(value_of(BYTES(DW_OP_lit9, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_lit5, DW_OP_nop)), 9);
    CHECK_EQ(value_of(BYTES(DW_OP_lit9, DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_lit5, DW_OP_nop)), 5);
    CHECK_EQ(value_of(BYTES(DW_OP_lit9, DW_OP_skip, 1, 0, DW_OP_lit5)), 9);
}

static void bad_expressions_fail(void)
{
    CHECK_EQ(value_of(BYTES(DW_OP_lit1, DW_OP_lit0, DW_OP_div)), -CFI_INVALID);
    CHECK_EQ(value_of(BYTES(DW_OP_drop, DW_OP_plus)), -CFI_INVALID);
    CHECK_EQ(value_of(BYTES(DW_OP_skip, 0xfd, 0xff)), -CFI_INVALID);
    CHECK_EQ(value_of(BYTES(DW_OP_dup, DW_OP_skip, 0xfc, 0xff)), -CFI_INVALID);
    CHECK_EQ(value_of(BYTES(DW_OP_breg7, 0x3c, DW_OP_deref)), -CFI_PAST_STACK);
    CHECK_EQ(value_of(BYTES(DW_OP_breg3, 0)), -CFI_UNKNOWN);
}

static void x86_64_frames_step(void)
{
    struct cfi_frame frame = frame_of(&cfi_x86_64);
    CHECK_EQ(step(&cfi_x86_64, &frame, BYTES(DW_CFA_def_cfa, 6, 16, DW_CFA_offset | 6, 2)),
             CFI_DONE);
    CHECK_EQ(frame.pc, 105);
    CHECK_EQ(frame.registers[6], 104);
    CHECK_EQ(frame.registers[7], SP + 48);

    frame = frame_of(&cfi_x86_64);
    CHECK_EQ(step(&cfi_x86_64, &frame, BYTES(DW_CFA_def_cfa_offset, 72)), CFI_PAST_STACK);
    CHECK_EQ(frame.registers[7], SP);
}

static void arm64_link_register_serves_once(void)
{
    struct cfi_frame frame = frame_of(&cfi_arm64);
    CHECK_EQ(step(&cfi_arm64, &frame, BYTES(DW_CFA_nop)), CFI_DONE);
    CHECK_EQ(frame.pc, 0x4242);
    CHECK_EQ(step(&cfi_arm64, &frame, BYTES(DW_CFA_nop)), CFI_UNKNOWN);
    CHECK_EQ(step(&cfi_arm64, &frame,
                  BYTES(DW_CFA_AARCH64_negate_ra_state, DW_CFA_def_cfa_offset, 32,
                        DW_CFA_offset | 29, 4, DW_CFA_offset | 30, 3)),
             CFI_DONE);
    CHECK_EQ(frame.pc, 101);
    CHECK_EQ(frame.registers[29], 100);
    CHECK_EQ(frame.registers[31], SP + 32);
}

static enum cfi_row_kind kind_of(u64 address, const u8 *program, size_t size)
{
    struct cfi_table *table = table_of_program(&cfi_x86_64, program, size);
    enum cfi_row_kind kind = cfi_row_at(table, address)->kind;
    cfi_close(table);
    return kind;
}

static void rows_have_their_kinds(void)
{
    CHECK_EQ(kind_of(FUNCTION_START, BYTES(DW_CFA_undefined, 16)), CFI_OUTERMOST);
    CHECK_EQ(kind_of(FUNCTION_START + FUNCTION_SIZE, BYTES(DW_CFA_nop)), CFI_MISSING);
    CHECK_EQ(kind_of(FUNCTION_START, BYTES(DW_CFA_restore_state)), CFI_CORRUPT);
    CHECK_EQ(kind_of(FUNCTION_START, BYTES(DW_CFA_def_cfa, 99, 8)), CFI_CORRUPT);
    CHECK_EQ(kind_of(FUNCTION_START, BYTES(0x3f)), CFI_CORRUPT);
}

/* The words are those that the GNU assembler gives. */
static struct instruction fetch_arm64(void *source, const struct cfi_arch *arch, u64 *address)
{
    static const u32 method[] = {
        0xa9be7bfd, /* stp x29, x30, [sp, #-32]! */
        0x910003fd, /* mov x29, sp */
        0x94000040, /* bl */
        0xa8c27bfd, /* ldp x29, x30, [sp], #32 */
        0xd65f03c0, /* ret */
    };
    (void)source;
    struct cursor in = cursor_of(method, sizeof method);
    cursor_take(&in, *address);
    *address += sizeof method[0];
    return cfi_decode_instruction(arch, &in);
}

static void arm64_method_has_its_caller_throughout(void)
{
    struct intern pool = {0};
    for (u64 address = 0; address <= 16; address += 4) {
        bool framed = address > 0 && address < 16;
        struct cfi_frame frame = frame_of(&cfi_arm64);
        const struct cfi_row *row =
            cfi_infer_method(&cfi_arm64, fetch_arm64, NULL, address, false, &pool);
        CHECK_EQ(row->kind, CFI_CALL);
        CHECK_EQ(cfi_step(&cfi_arm64, row, &stack, &frame), CFI_DONE);
        CHECK_EQ(frame.pc, framed ? 101 : 0x4242);
        CHECK_EQ(frame.registers[29], framed ? 100 : SP + 32);
        CHECK_EQ(frame.registers[31], framed ? SP + 32 : SP);
    }
    intern_free(&pool);
}

int main(void)
{
    expressions_compute();
    bad_expressions_fail();
    x86_64_frames_step();
    arm64_link_register_serves_once();
    arm64_method_has_its_caller_throughout();
    rows_have_their_kinds();
    return 0;
}
