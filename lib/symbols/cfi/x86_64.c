/* Finds the length of any x86-64 instruction, and the meaning of the few that shape a frame. */
#include "symbols/cfi/instruction.h"

enum {
    RSP = 4,
    RBP = 5,
    LENGTH_MAX = 15,
    REX_W = 8,
    REX_R = 4,
    REX_X = 2,
    REX_B = 1,
    TWO_BYTES = 0x100, /* added to an opcode that follows 0f */
    VECTOR = 0x200,    /* stands for any opcode in a later map, or with a vector prefix */
};

/* What follows each opcode, sixteen to a line:
 *   . nothing    m ModRM    b a byte    w two bytes    z two or four    v two, four or eight
 *   B ModRM and a byte    Z ModRM and z    t ModRM, and b or z for TEST alone
 *   a an address    p it is a prefix    x invalid, or never in a compiler's output */
static const char one_byte[] = "mmmmbzxxmmmmbzxx"
                               "mmmmbzxxmmmmbzxx"
                               "mmmmbzpxmmmmbzpx"
                               "mmmmbzpxmmmmbzpx"
                               "pppppppppppppppp"
                               "................"
                               "xxxmppppzZbB...."
                               "bbbbbbbbbbbbbbbb"
                               "BZxBmmmmmmmmmmmm"
                               "..........x....."
                               "aaaa....bz......"
                               "bbbbbbbbvvvvvvvv"
                               "BBw.xxBZx.xxxbxx"
                               "mmmmxxx.mmmmmmmm"
                               "bbbbbbbbzzxb...."
                               "pxppx.tt......mm";
static const char two_bytes[] = "mmmmx.xxxxxxxmxx"
                                "mmmmmmmmmmmmmmmm"
                                "xxxxxxxxmmmmmmmm"
                                "x.x.xxxxxxxxxxxx"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm"
                                "BBBBmmm.xxxxmmmm"
                                "zzzzzzzzzzzzzzzz"
                                "mmmmmmmmmmmmmmmm"
                                "xx.mBmxxxxxmBmmm"
                                "mmmmmmmmmxBmmmmm"
                                "mmBmBBBm........"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmx";

struct encoded {
    u8 rex;
    bool short_operand;
    unsigned opcode;
    /* From ModRM: */
    bool direct; /* `base` is the operand, and not its address */
    int reg;
    int base;      /* -1 if the address has none, or has an index too */
    bool relative; /* to the instruction's end */
    s64 displacement;
    s64 immediate;
};

static s64 take_signed(struct cursor *in, size_t size)
{
    return size == 1   ? (int8_t)cursor_u8(in)
           : size == 2 ? (int16_t)cursor_u16(in)
           : size == 4 ? (s32)cursor_u32(in)
                       : (s64)cursor_u64(in);
}

static void take_modrm(struct cursor *in, struct encoded *op)
{
    u8 modrm = cursor_u8(in);
    int mode = modrm >> 6, base = modrm & 7;
    bool indexed = false;
    op->direct = mode == 3;
    op->reg = (modrm >> 3 & 7) | (op->rex & REX_R ? 8 : 0);
    op->relative = mode == 0 && base == RBP;
    if (!op->direct && base == RSP) {
        u8 sib = cursor_u8(in);
        base = sib & 7;
        indexed = (sib >> 3 & 7) != RSP || op->rex & REX_X;
    }
    bool absolute = mode == 0 && base == RBP;
    if (mode == 1 || mode == 2 || absolute)
        op->displacement = take_signed(in, mode == 1 ? 1 : 4);
    op->base = indexed || absolute ? -1 : base | (op->rex & REX_B ? 8 : 0);
}

static char take_in_map(struct cursor *in, unsigned map)
{
    u8 opcode = cursor_u8(in);
    if (map == 1)
        return two_bytes[opcode] == 'B' ? 'B' : opcode == 0x77 ? '.' : 'm';
    return map == 3 ? 'B' : 'm';
}

/* Returns the letter for what follows it. */
static char take_opcode(struct cursor *in, struct encoded *op)
{
    u8 byte = cursor_u8(in);
    for (int count = 0; one_byte[byte] == 'p' && count < LENGTH_MAX; count++) {
        op->rex = byte >> 4 == 4 ? byte : 0;
        op->short_operand |= byte == 0x66;
        byte = cursor_u8(in);
    }
    op->opcode = VECTOR;
    if (byte == 0xc5 || byte == 0xc4 || byte == 0x62) {
        u8 first = cursor_u8(in);
        cursor_take(in, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
        return take_in_map(in, byte == 0xc5 ? 1 : first & 7);
    }
    if (byte != 0x0f) {
        op->opcode = byte;
        return one_byte[byte];
    }
    byte = cursor_u8(in);
    if (byte == 0x38 || byte == 0x3a)
        return take_in_map(in, byte == 0x38 ? 2 : 3);
    op->opcode = TWO_BYTES + byte;
    return two_bytes[byte];
}

static bool take_encoded(struct cursor *in, struct encoded *op)
{
    char form = take_opcode(in, op);
    size_t usual = op->short_operand && !(op->rex & REX_W) ? 2 : 4;
    if (strchr("mBZt", form))
        take_modrm(in, op);
    if (form == 't' && (op->reg & 7) < 2)
        form = op->opcode & 1 ? 'z' : 'b';
    if (strchr("bB", form))
        op->immediate = take_signed(in, 1);
    else if (form == 'a' || (form == 'v' && op->rex & REX_W))
        op->immediate = take_signed(in, 8);
    else if (strchr("zZvw", form))
        op->immediate = take_signed(in, form == 'w' ? 2 : usual);
    return form != 'x' && form != 'p' && !in->bad;
}

static enum flow flow_of(const struct encoded *op)
{
    unsigned opcode = op->opcode;
    int extension = op->reg & 7;
    if (opcode >> 4 == 0x7 || opcode >> 4 == (TWO_BYTES + 0x80) >> 4 || opcode >> 2 == 0xe0 >> 2)
        return FLOW_BRANCH;
    if (opcode == 0xe9 || opcode == 0xeb)
        return FLOW_JUMP;
    if (opcode == 0xe8 || (opcode == 0xff && extension == 2))
        return FLOW_CALL;
    if (opcode == 0xc3 || opcode == 0xc2)
        return FLOW_RETURN;
    return opcode == 0xff && extension >= 3 && extension <= 5 ? FLOW_END : FLOW_NEXT;
}

static struct instruction push_or_pop(bool push, int number)
{
    return (struct instruction){.change = !push && number == RSP ? SP_LOST : SP_ADD,
                                .amount = push ? -8 : 8,
                                .stores = push,
                                .moves[KEPT_FP] = number == RBP,
                                .place[KEPT_FP] = push ? 0 : -8};
}

/* For a move or a lea of `from` + `amount`. */
static struct instruction assignment(int to, int from, s64 amount)
{
    if (to == RSP)
        return (struct instruction){.change = from == RSP   ? SP_ADD
                                              : from == RBP ? SP_FROM_FP
                                                            : SP_LOST,
                                    .amount = amount};
    if (to == RBP && from == RSP)
        return (struct instruction){.change = FP_FROM_SP, .amount = amount};
    return (struct instruction){0};
}

static struct instruction wide_effect(const struct encoded *op)
{
    enum {
        ADD = 0,
        SUBTRACT = 5,
        COMPARE = 7,
    };
    unsigned opcode = op->opcode;
    int operand = op->direct ? op->base : -1;
    if ((opcode == 0x89 || opcode == 0x8b) && !op->direct && op->reg == RBP && op->base == RSP)
        return (struct instruction){
            .stores = opcode == 0x89, .moves[KEPT_FP] = true, .place[KEPT_FP] = op->displacement};
    if (opcode == 0x89)
        return assignment(operand, op->reg, 0);
    if (opcode == 0x8b)
        return assignment(op->reg, operand, 0);
    if (opcode == 0x8d)
        return assignment(op->reg, op->base, op->displacement);
    if ((opcode == 0x81 || opcode == 0x83) && operand == RSP && op->reg != COMPARE)
        return assignment(RSP, op->reg == ADD || op->reg == SUBTRACT ? RSP : -1,
                          op->reg == ADD ? op->immediate : -op->immediate);
    bool arithmetic = opcode < 0x38 && (opcode & 5) == 1;
    if (arithmetic)
        return assignment(opcode & 2 ? op->reg : operand, -1, 0);
    if (opcode == 0x94 || (opcode == 0x87 && (op->reg == RSP || operand == RSP)))
        return assignment(RSP, -1, 0);
    return (struct instruction){0};
}

struct instruction cfi_decode_x86_64(struct cursor *in)
{
    struct encoded op = {0};
    if (!take_encoded(in, &op))
        return (struct instruction){.flow = FLOW_END};
    unsigned opcode = op.opcode;
    enum flow flow = flow_of(&op);
    if (flow != FLOW_NEXT && opcode == 0xff)
        return (struct instruction){.flow = flow,
                                    .target = op.relative ? op.displacement : 0,
                                    .indirect = true,
                                    .through_slot = op.relative,
                                    .leaves =
                                        (op.reg & 7) == 4 &&
                                        (op.direct ? op.rex & REX_W : op.relative || op.base >= 0)};
    if (flow != FLOW_NEXT)
        return (struct instruction){.flow = flow, .target = op.immediate};
    if (opcode >> 4 == 0x5)
        return push_or_pop(opcode < 0x58, (int)(opcode & 7) | (op.rex & REX_B ? 8 : 0));
    if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c || (opcode == 0xff && (op.reg & 7) == 6))
        return push_or_pop(true, -1);
    if (opcode == 0x9d || opcode == 0x8f)
        return push_or_pop(false, -1);
    if (opcode == 0xc9) {
        struct instruction leave = push_or_pop(false, RBP);
        leave.change = SP_FROM_FP;
        return leave;
    }
    return op.rex & REX_W ? wide_effect(&op) : (struct instruction){0};
}
