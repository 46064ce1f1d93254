#include "symbols/elf/source.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#include "base/ivmap.h"
#include "symbols/elf/internal.h"

enum {
    NESTING_MAX = 256
};

struct unit {
    Dwarf_Die lines; /* the unit, or its skeleton */
    Dwarf_Die scopes;
    bool indexed;
    struct ivmap functions; /* values are the `addr` of their entries */
    struct unit *next;
};

/* The ranges are our own: libdw's lookups need .debug_aranges, which clang leaves out. */
struct source_index {
    Dwarf *dwarf, *supplement;
    struct unit *first;
    struct ivmap units;
    struct buf paths[SOURCE_DEPTH_MAX];
};

bool source_present(struct elffile *file)
{
    return elffile_has(file, ".debug_info") || elffile_has(file, ".zdebug_info");
}

struct build_id source_supplement(struct elffile *file)
{
    struct elf_section link;
    if (!elffile_section(file, ".gnu_debugaltlink", &link))
        return (struct build_id){0};
    struct cursor in = cursor_of(link.data, link.size);
    cursor_string(&in);
    return build_id_of(in.at, cursor_left(&in));
}

static void add_ranges(struct ivmap *map, Dwarf_Die *die, void *value)
{
    Dwarf_Addr base, start, end;
    /* Code that the linker dropped stays behind at address 0 or 1. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end)
            ivmap_put(map, (struct interval){start, end, 0, value});
}

static Dwarf *open_dwarf(struct elffile *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED))
            section_unpack(file, section);
    return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

struct source_index *source_open(struct elffile *file, struct elffile *supplement)
{
    Dwarf *dwarf = source_present(file) ? open_dwarf(file) : NULL;
    if (!dwarf)
        return NULL;
    struct source_index *index = xcalloc(1, sizeof *index);
    index->dwarf = dwarf;
    if (supplement && (index->supplement = open_dwarf(supplement)))
        dwarf_setalt(dwarf, index->supplement);
    Dwarf_Die die, split;
    u8 type;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, &type, &die, &split) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        struct unit *unit = xcalloc(1, sizeof *unit);
        unit->lines = die;
        unit->scopes = type == DW_UT_skeleton && split.addr ? split : die;
        unit->next = index->first;
        index->first = unit;
        add_ranges(&index->units, &die, unit);
    }
    return index;
}

void source_close(struct source_index *index)
{
    if (!index)
        return;
    for (struct unit *unit = index->first, *next; unit; unit = next) {
        next = unit->next;
        ivmap_free(&unit->functions);
        free(unit);
    }
    for (size_t i = 0; i < SOURCE_DEPTH_MAX; i++)
        buf_free(&index->paths[i]);
    ivmap_free(&index->units);
    dwarf_end(index->dwarf);
    dwarf_end(index->supplement);
    free(index);
}

/* Functions lie in namespaces, in classes and in other functions. */
static void index_functions(struct unit *unit, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    if (depth > NESTING_MAX || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_ranges(&unit->functions, &die, die.addr);
        if (tag != DW_TAG_inlined_subroutine)
            index_functions(unit, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* The call inlined directly into `scope` that holds the address, through any blocks between. */
static bool find_inlined(Dwarf_Die *scope, u64 address, int depth, Dwarf_Die *found)
{
    Dwarf_Die die;
    if (depth > NESTING_MAX || dwarf_child(scope, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
            *found = die;
            return true;
        }
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
            find_inlined(&die, address, depth + 1, found))
            return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

static const char *function_name(Dwarf_Die *die)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    const char *name = NULL;
    Dwarf_Attribute attribute;
    for (size_t i = 0; !name && i < COUNT_OF(names); i++)
        name = dwarf_formstring(dwarf_attr_integrate(die, names[i], &attribute));
    return name;
}

static void call_site(struct unit *unit, Dwarf_Die *call, struct source_frame *caller)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(&unit->lines, &files, NULL) == 0) {
        caller->file = dwarf_filesrc(files, file, NULL, NULL);
        caller->line = (u32)line;
    }
}

static void make_absolute(struct unit *unit, struct source_frame *frame, struct buf *path)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->lines, DW_AT_comp_dir, &attribute));
    if (!frame->file || frame->file[0] == '/' || !folder || folder[0] != '/')
        return;
    path->size = 0;
    buf_printf(path, "%s/%s", folder, frame->file);
    frame->file = buf_cstr(path);
}

size_t source_find(struct source_index *index, u64 address,
                   struct source_frame frames[SOURCE_DEPTH_MAX])
{
    const struct interval *range = ivmap_find(&index->units, address);
    if (!range)
        return 0;
    struct unit *unit = range->value;
    if (!unit->indexed)
        index_functions(unit, &unit->scopes, 0);
    unit->indexed = true;

    size_t count = 1;
    Dwarf_Die scope, call;
    frames[0] = (struct source_frame){0};
    range = ivmap_find(&unit->functions, address);
    if (range && dwarf_die_addr_die(index->dwarf, range->value, &scope)) {
        frames[0].function = function_name(&scope);
        for (; count < SOURCE_DEPTH_MAX && find_inlined(&scope, address, 0, &call); scope = call) {
            call_site(unit, &call, &frames[count - 1]);
            frames[count++] = (struct source_frame){.function = function_name(&call)};
        }
    }
    int number;
    Dwarf_Line *line = count < SOURCE_DEPTH_MAX ? dwarf_getsrc_die(&unit->lines, address) : NULL;
    if (line && dwarf_lineno(line, &number) == 0) {
        frames[count - 1].file = dwarf_linesrc(line, NULL, NULL);
        frames[count - 1].line = (u32)number;
    }
    for (size_t i = 0; i < count; i++)
        make_absolute(unit, &frames[i], &index->paths[i]);
    return count;
}
