#include "record/memory/returns.h"

#include <elf.h>
#include <stdlib.h>

#include "symbols/cfi/instruction.h"
#include "symbols/cfi/source.h"

enum {
    INSTRUCTION_MAX = 16,
    INSTRUCTIONS_MAX = 16384,
};

enum byte_kind {
    BYTE_FIRST = 1,
    BYTE_RETURN, /* and the first */
    BYTE_LEAVE,
    BYTE_INNER,
};

struct descent {
    struct elffile *file;
    const struct cfi_arch *arch;
    struct cfi_source *frames;
    struct map bytes; /* by address */
    u64 *pending;
    size_t pending_count;
    size_t pending_capacity;
};

static void follow(struct descent *descent, u64 address)
{
    GROW(descent->pending, descent->pending_capacity, descent->pending_count + 1);
    descent->pending[descent->pending_count++] = address;
}

static bool is_described(struct descent *descent, u64 address)
{
    Dwarf_CFI *cfi = cfi_source_at(descent->frames, address);
    Dwarf_Frame *frame;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return false;
    free(frame);
    return true;
}

/* A call that never comes back may end its function, and padding or data may follow. */
static bool call_comes_back(struct descent *descent, u64 call, u64 next)
{
    if (!is_described(descent, call))
        return true;
    return is_described(descent, next) && cfi_source_function_before(descent->frames, next) != next;
}

/* Moves `address` past the instruction. */
static struct instruction decode(struct descent *descent, u64 *address)
{
    u8 code[INSTRUCTION_MAX];
    size_t size = sizeof code;
    while (size && !elffile_read(descent->file, *address, code, size))
        size--;
    struct cursor in = cursor_of(code, size);
    struct instruction instruction = cfi_decode_instruction(descent->arch, &in);
    bool is_padding = size > 1 && !code[0] && !code[1] && descent->arch == &cfi_x86_64;
    *address += size - cursor_left(&in);
    return in.bad || is_padding ? (struct instruction){.flow = FLOW_END} : instruction;
}

/* Of a stub that begins with adrp and ldr, after a landing pad if it has one. */
static u64 arm64_slot(struct descent *descent, u64 stub)
{
    u32 words[2];
    for (u64 at = stub; at <= stub + 4 && elffile_read(descent->file, at, words, sizeof words);
         at += 4) {
        if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
            continue;
        s64 pages =
            ((s64)((words[0] >> 3 & 0x1ffffc) | (words[0] >> 29 & 3)) ^ 0x100000) - 0x100000;
        return (at & ~(u64)0xfff) + (u64)pages * 4096 + (words[1] >> 10 & 0xfff) * 8;
    }
    return 0;
}

/* The word through which a PLT stub jumps; or 0 for other code. */
static u64 slot_of_stub(struct descent *descent, u64 address)
{
    if (descent->arch == &cfi_arm64)
        return arm64_slot(descent, address);
    struct instruction instruction = decode(descent, &address);
    if (instruction.flow == FLOW_NEXT && !instruction.amount) /* endbr64 */
        instruction = decode(descent, &address);
    return instruction.flow == FLOW_END && instruction.through_slot
               ? address + (u64)instruction.target
               : 0;
}

/* The function that the slot names, if this file defines it; or 0. */
static u64 function_of_slot(struct elffile *file, u64 slot)
{
    struct elf_section relocations, symbols;
    if (!elffile_section(file, ".rela.plt", &relocations) ||
        !elffile_extent(file, ".dynsym", &symbols))
        return 0;
    Elf64_Rela relocation;
    Elf64_Sym symbol;
    for (struct cursor in = cursor_of(relocations.data, relocations.size);
         cursor_left(&in) >= sizeof relocation;) {
        cursor_copy(&in, &relocation, sizeof relocation);
        u64 place = ELF64_R_SYM(relocation.r_info) * sizeof symbol;
        if (relocation.r_offset == slot && place < symbols.size &&
            elffile_read(file, symbols.address + place, &symbol, sizeof symbol))
            return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF
                       ? symbol.st_value
                       : 0;
    }
    return 0;
}

/* False if it overlaps another instruction. */
static bool visit(struct descent *descent, u64 address)
{
    const struct map_slot *seen = map_find(&descent->bytes, address);
    if (seen)
        return seen->number != BYTE_INNER;
    u64 next = address;
    struct instruction instruction = decode(descent, &next);
    if (instruction.flow == FLOW_END && !instruction.through_slot)
        return true;
    for (u64 at = address + 1; at < next; at++) {
        struct map_slot *slot = map_put(&descent->bytes, at);
        if (slot->number)
            return false;
        slot->number = BYTE_INNER;
    }
    enum flow flow = instruction.flow;
    u64 target = next + (u64)instruction.target;
    u64 slot = flow == FLOW_BRANCH || flow == FLOW_JUMP ? slot_of_stub(descent, target) : 0;
    if (slot)
        target = function_of_slot(descent->file, slot);
    bool leaves = flow == FLOW_END || (flow == FLOW_JUMP && !target);
    map_put(&descent->bytes, address)->number = flow == FLOW_RETURN ? BYTE_RETURN
                                                : leaves            ? BYTE_LEAVE
                                                                    : BYTE_FIRST;
    if ((flow == FLOW_BRANCH || flow == FLOW_JUMP) && target)
        follow(descent, target);
    if (flow == FLOW_NEXT || flow == FLOW_BRANCH ||
        (flow == FLOW_CALL && call_comes_back(descent, address, next)))
        follow(descent, next);
    return true;
}

bool returns_find(struct elffile *file, u64 function, struct map *returns)
{
    bool is_arm = elffile_layout(file)->machine == EM_AARCH64;
    struct descent descent = {.file = file, .arch = is_arm ? &cfi_arm64 : &cfi_x86_64};
    descent.frames = cfi_source_eh_frame(descent.arch, file);
    follow(&descent, function);
    bool sound = true;
    for (int count = 0; sound && descent.pending_count; count++)
        sound =
            count < INSTRUCTIONS_MAX && visit(&descent, descent.pending[--descent.pending_count]);
    MAP_EACH(slot, &descent.bytes)
    {
        if (sound && (slot->number == BYTE_RETURN || slot->number == BYTE_LEAVE))
            map_put(returns, slot->key)->number = slot->number == BYTE_LEAVE;
    }
    if (descent.frames)
        cfi_source_close(descent.frames);
    map_free(&descent.bytes);
    free(descent.pending);
    return sound;
}
