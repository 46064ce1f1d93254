/* Names PLT stubs. Each stub is decoded to find the slot that it jumps through, and the slot's
 * relocation gives the name: the order of stubs differs from linker to linker. */
#include "base/map.h"
#include "symbols/elf/demangle.h"
#include "symbols/elf/internal.h"

/* What the dynamic loader puts in each slot of the GOT. */
struct slots {
    struct elf_symbols symbols;
    struct map symbol_by_slot;
    struct map slot_by_resolver; /* for indirect functions, whose relocations have no symbol */
    u64 got;                     /* the base of 32-bit x86's position-independent stubs */
};

/* Only slots of the GOT matter. A large library has tens of thousands of other relocations. */
static bool fills_slot(u16 machine, u64 type)
{
    if (machine == EM_AARCH64)
        return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT; /* 32-bit x86's are the same */
}

static void read_relocations(struct elffile *file, const GElf_Shdr *header, struct slots *slots)
{
    u16 machine = file->layout.machine;
    bool wide = file->layout.is_64_bit, has_addend = header->sh_type == SHT_RELA;
    u64 indirect = machine == EM_AARCH64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE;
    size_t size = (size_t)(2 + has_addend) * (wide ? 8 : 4);
    struct window relocations = section_window(file, header, WINDOW_IN_SEQUENCE);
    for (u64 at = 0; at < relocations.size; at += size) {
        struct cursor in = window_at(&relocations, at, size);
        u64 slot = take_address(file, &in), info = take_address(file, &in);
        u64 symbol = wide ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
        u64 type = wide ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
        if (in.bad)
            break;
        if (symbol && fills_slot(machine, type))
            map_put(&slots->symbol_by_slot, slot)->number = symbol;
        else if (has_addend && type == indirect)
            map_put(&slots->slot_by_resolver, take_address(file, &in))->number = slot;
    }
    window_release(&relocations);
}

static void name_indirect_slots(struct slots *slots)
{
    for (size_t i = 1; slots->slot_by_resolver.count && i < slots->symbols.count; i++) {
        GElf_Sym symbol;
        if (!symbols_entry(&slots->symbols, i, &symbol) ||
            GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC)
            continue;
        const struct map_slot *slot = map_find(&slots->slot_by_resolver, symbol.st_value);
        struct map_slot *named = slot ? map_put(&slots->symbol_by_slot, slot->number) : NULL;
        if (named && (!named->number || GELF_ST_BIND(symbol.st_info) == STB_GLOBAL))
            named->number = i;
    }
}

static bool read_slots(struct elffile *file, struct slots *slots)
{
    GElf_Shdr header;
    Elf_Scn *symbols = section_of_type(file, SHT_DYNSYM, &header);
    if (!symbols) /* a static program has stubs for its indirect functions */
        symbols = section_of_type(file, SHT_SYMTAB, &header);
    if (!symbols_of_section(file, symbols, &slots->symbols))
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC) &&
            (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
            read_relocations(file, &header, slots);
    name_indirect_slots(slots);
    slots->symbols.entries.stride = WINDOW_SCATTERED;
    if (section_named(file, ".got.plt", &header) || section_named(file, ".got", &header))
        slots->got = header.sh_addr;
    return true;
}

static void add_stub(struct slots *slots, u64 slot, u64 start, u64 size, struct symtab *table)
{
    GElf_Sym symbol;
    const struct map_slot *index = map_find(&slots->symbol_by_slot, slot);
    const char *target = index && symbols_entry(&slots->symbols, index->number, &symbol)
                             ? symbols_name(&slots->symbols, symbol.st_name)
                             : NULL;
    if (!target || table->names.size > SECTION_SIZE_MAX)
        return;
    /* perf could not demangle the name once it has the suffix. */
    struct buf name = {0};
    demangle(&name, target);
    buf_puts(&name, "@plt");
    symtab_add(table, start, size, buf_cstr(&name), name.size)->open_ended = true;
    buf_free(&name);
}

static bool skip_bytes(struct cursor *in, const char *bytes)
{
    size_t size = strlen(bytes);
    return cursor_left(in) >= size && memcmp(in->at, bytes, size) == 0 && cursor_take(in, size);
}

/* [endbr] [mov $index, %r11d] [bnd] jmp *slot */
static u64 x86_slot(struct cursor in, u64 address, u16 machine, u64 got)
{
    const u8 *start = in.at;
    if (skip_bytes(&in, "\xf3\x0f\x1e"))
        cursor_u8(&in);
    if (skip_bytes(&in, "\x41\xbb"))
        cursor_u32(&in);
    skip_bytes(&in, "\xf2");
    bool from_got = machine == EM_386 && skip_bytes(&in, "\xff\xa3");
    if (!from_got && !skip_bytes(&in, "\xff\x25"))
        return 0;
    s64 operand = (s32)cursor_u32(&in);
    if (machine == EM_386)
        return (u32)((u64)operand + (from_got ? got : 0));
    return address + (u64)(in.at - start) + (u64)operand;
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset] */
static u64 arm64_slot(struct cursor in, u64 address)
{
    if (skip_bytes(&in, "\x5f\x24\x03\xd5"))
        address += 4;
    u32 page = cursor_u32(&in), load = cursor_u32(&in);
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    s64 pages = (s32)(((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3)) << 11) >> 11;
    return (address & ~0xfffULL) + (u64)pages * 4096 + (load >> 10 & 0xfff) * 8ULL;
}

static void add_stubs(struct elffile *file, const struct elf_section *plt, struct slots *slots,
                      struct symtab *table)
{
    /* Every layout puts its stubs on multiples of 8 bytes. */
    u16 machine = file->layout.machine;
    u64 longest = machine == EM_AARCH64 ? 24 : 16, previous = 0;
    for (u64 at = 0; at < plt->size; at += 8) {
        struct cursor in = cursor_of(plt->data + at, plt->size - at);
        u64 address = plt->address + at;
        u64 slot = machine == EM_AARCH64 ? arm64_slot(in, address)
                                         : x86_slot(in, address, machine, slots->got);
        if (slot && slot != previous)
            add_stub(slots, slot, address, MIN(longest, plt->size - at), table);
        previous = slot;
    }
}

void add_plt_symbols(struct elffile *file, struct symtab *table)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    u16 machine = file->layout.machine;
    struct slots slots = {0};
    bool has_slots = false;
    if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
        return;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct elf_section plt;
        if (elffile_section(file, names[i], &plt) &&
            (has_slots || (has_slots = read_slots(file, &slots))))
            add_stubs(file, &plt, &slots, table);
    }
    symbols_release(&slots.symbols);
    map_free(&slots.symbol_by_slot);
    map_free(&slots.slot_by_resolver);
}
