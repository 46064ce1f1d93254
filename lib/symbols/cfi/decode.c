#include "symbols/cfi/decode.h"

#include <dwarf.h>
#include <stdlib.h>

enum {
    EXPRESSION_OPS_MAX = 128
};

static const void *keep(struct intern *pool, const void *data, size_t size)
{
    u32 id = intern_add(pool, data, size);
    return intern_get(pool, id);
}

static const struct cfi_op *keep_expression(struct intern *pool, const Dwarf_Op *ops, size_t count)
{
    if (!count || count > EXPRESSION_OPS_MAX)
        return NULL;
    struct cfi_op copy[EXPRESSION_OPS_MAX + 1];
    for (size_t i = 0; i < count; i++)
        copy[i] = (struct cfi_op){ops[i].atom, (u32)ops[i].offset, ops[i].number, ops[i].number2};
    copy[count] = (struct cfi_op){0};
    return keep(pool, copy, (count + 1) * sizeof copy[0]);
}

static bool fits_offset(u64 number)
{
    return (s64)number == (s32)number;
}

static bool decode_cfa(Dwarf_Frame *frame, struct cfi_row *row, struct intern *pool)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0)
        return false;
    if (count == 1 && ops->atom == DW_OP_bregx) {
        row->cfa_register = (u8)ops->number;
        row->cfa_offset = (s32)ops->number2;
        return ops->number < CFI_REGISTERS && fits_offset(ops->number2);
    }
    row->cfa_expression = keep_expression(pool, ops, count);
    return row->cfa_expression;
}

static bool decode_rule(const Dwarf_Op *ops, size_t count, struct cfi_rule *rule,
                        struct intern *pool)
{
    bool from_cfa = ops[0].atom == DW_OP_call_frame_cfa;
    if (from_cfa && (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst))) {
        rule->kind = CFI_AT_OFFSET;
        rule->offset = count == 2 ? (s32)ops[1].number : 0;
        return count == 1 || fits_offset(ops[1].number);
    }
    bool value = ops[count - 1].atom == DW_OP_stack_value;
    rule->kind = value || ops[0].atom == DW_OP_regx ? CFI_IS_EXPRESSION : CFI_AT_EXPRESSION;
    rule->expression = keep_expression(pool, ops, count - value);
    return rule->expression;
}

static const struct cfi_rule *find_rule(const struct cfi_row *row, unsigned number)
{
    for (u32 i = 0; i < row->rule_count; i++)
        if (row->rules[i].target == number)
            return &row->rules[i];
    return NULL;
}

static void find_frame_record(const struct cfi_arch *arch, struct cfi_row *row)
{
    const struct cfi_rule *fp = find_rule(row, arch->fp);
    const struct cfi_rule *link = find_rule(row, arch->return_address);
    if (!fp || !link)
        return;
    /* x86-64 also pushes rbp as an ordinary register; there the frame must be based on it. */
    if (arch->machine == EM_X86_64 && (row->cfa_expression || row->cfa_register != arch->fp))
        return;
    if (fp->kind == CFI_AT_OFFSET && link->kind == CFI_AT_OFFSET &&
        link->offset == (s64)fp->offset + 8) {
        row->frame_record = true;
        row->record_offset = fp->offset;
    }
}

const struct cfi_row *cfi_keep_row(const struct cfi_arch *arch, struct cfi_row *row,
                                   struct intern *pool)
{
    find_frame_record(arch, row);
    return keep(pool, row, sizeof *row + row->rule_count * sizeof row->rules[0]);
}

static enum cfi_row_kind decode_frame(const struct cfi_arch *arch, Dwarf_Frame *frame,
                                      struct cfi_row *row, struct intern *pool)
{
    bool signal = false;
    if (dwarf_frame_info(frame, NULL, NULL, &signal) != arch->return_address)
        return CFI_CORRUPT;
    for (unsigned number = 0; number < arch->register_count; number++) {
        Dwarf_Op room[3] = {0};
        Dwarf_Op *ops;
        size_t count;
        if (dwarf_frame_register(frame, (int)number, room, &ops, &count) != 0)
            return CFI_CORRUPT;
        bool undefined = !count && ops;
        if (undefined && number == arch->return_address)
            return CFI_OUTERMOST;
        bool is_cfa =
            count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_stack_value;
        if (!count || (is_cfa && number == arch->sp))
            continue;
        struct cfi_rule *rule = &row->rules[row->rule_count++];
        rule->target = (u8)number;
        if (!decode_rule(ops, count, rule, pool))
            return CFI_CORRUPT;
    }
    if (!decode_cfa(frame, row, pool))
        return CFI_CORRUPT;
    /* x86-64 has no link register, so there the return address needs a rule. */
    if (arch->machine == EM_X86_64 && !find_rule(row, arch->return_address))
        return CFI_CORRUPT;
    return signal ? CFI_SIGNAL : CFI_CALL;
}

const struct cfi_row *cfi_decode(const struct cfi_arch *arch, Dwarf_CFI *source, u64 address,
                                 struct intern *pool)
{
    Dwarf_Frame *frame = NULL;
    if (!source)
        return cfi_bare_row(CFI_MISSING, pool);
    if (dwarf_cfi_addrframe(source, address, &frame) != 0) {
        /* libdw keeps its error numbers private. */
        const char *why = dwarf_errmsg(0);
        dwarf_errno();
        return cfi_bare_row(why && strstr(why, "no matching") ? CFI_MISSING : CFI_CORRUPT, pool);
    }
    union cfi_draft draft;
    memset(&draft, 0, sizeof draft);
    enum cfi_row_kind kind = decode_frame(arch, frame, &draft.row, pool);
    free(frame);
    if (kind != CFI_CALL && kind != CFI_SIGNAL)
        return cfi_bare_row(kind, pool);
    draft.row.kind = kind;
    return cfi_keep_row(arch, &draft.row, pool);
}

const struct cfi_row *cfi_bare_row(enum cfi_row_kind kind, struct intern *pool)
{
    struct cfi_row row = {.kind = kind};
    return keep(pool, &row, sizeof row);
}

const struct cfi_row *cfi_stub_row(const struct cfi_arch *arch, s32 pushed, struct intern *pool)
{
    union cfi_draft draft;
    memset(&draft, 0, sizeof draft);
    draft.row.kind = CFI_CALL;
    draft.row.cfa_register = arch->sp;
    draft.row.cfa_offset = pushed;
    if (arch->machine == EM_X86_64) {
        draft.row.cfa_offset += 8;
        draft.row.rule_count = 1;
        draft.row.rules[0].target = arch->return_address;
        draft.row.rules[0].offset = -8;
    }
    return cfi_keep_row(arch, &draft.row, pool);
}
