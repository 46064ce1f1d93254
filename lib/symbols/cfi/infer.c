#include "symbols/cfi/infer.h"

#include <elf.h>

#include "base/map.h"
#include "symbols/cfi/code.h"
#include "symbols/cfi/decode.h"
#include "symbols/cfi/instruction.h"

enum {
    STEPS_MAX = 10000,
    METHOD_STEPS_MAX = 2000,
    WAITING_MAX = 256,
    FRAME_SIZE_MAX = 1 << 24,
};

enum base {
    NOWHERE,
    FROM_SP,
    FROM_FP,
    BASE_COUNT,
};

/* A value in terms of the registers as they are where the search begins. */
struct place {
    enum base base;
    s64 offset;
};

struct holding {
    enum {
        HOLDS_OWN, /* what the register held at the beginning */
        HOLDS_LOADED,
        HOLDS_OTHER,
    } kind;
    struct place from;
};

struct kept_register {
    struct holding now;
    struct holding saved; /* by this path, and not loaded back yet */
    struct place saved_at;
};

struct path {
    u64 address;
    struct place sp;
    struct place fp;
    struct place highest_call[BASE_COUNT]; /* the stack pointer there, by its base */
    struct kept_register kept[KEPT_COUNT];
};

/* Any call may be one that never returns, so paths wait in order of how many they have passed. */
struct search {
    const struct cfi_arch *arch;
    cfi_fetch *fetch;
    void *source;
    const struct ivmap *code; /* NULL where its bounds are not known */
    struct map seen;
    size_t first;
    size_t count;
    struct path waiting[WAITING_MAX]; /* a ring */
};

static struct place moved(struct place place, s64 by)
{
    return (struct place){place.base, place.offset + by};
}

static void move_register(struct kept_register *kept, bool store, struct place place)
{
    if (store && !kept->saved_at.base) {
        kept->saved = kept->now;
        kept->saved_at = place;
    } else if (!store && place.base && place.base == kept->saved_at.base &&
               place.offset == kept->saved_at.offset) {
        kept->now = kept->saved;
        kept->saved_at.base = NOWHERE;
    } else if (!store) {
        kept->now = (struct holding){HOLDS_LOADED, place};
    }
}

static bool is_above_calls(const struct path *path)
{
    struct place call = path->highest_call[path->sp.base];
    return !call.base || path->sp.offset > call.offset;
}

static void note_call(struct path *path)
{
    if (is_above_calls(path))
        path->highest_call[path->sp.base] = path->sp;
    path->kept[KEPT_LINK].now.kind = HOLDS_OTHER;
}

static void execute(struct path *path, const struct instruction *instruction)
{
    switch (instruction->change) {
    case SP_ADD:
        path->sp.offset += instruction->amount;
        break;
    case SP_FROM_FP:
        path->sp = moved(path->fp, instruction->amount);
        break;
    case SP_LOST:
        path->sp.base = NOWHERE;
        break;
    case FP_FROM_SP:
        path->fp = moved(path->sp, instruction->amount);
        path->kept[KEPT_FP].now.kind = HOLDS_OTHER;
        break;
    }
    for (int i = 0; i < KEPT_COUNT; i++)
        if (instruction->moves[i])
            move_register(&path->kept[i], instruction->stores,
                          moved(path->sp, instruction->place[i]));
    if (instruction->moves[KEPT_FP] && !instruction->stores)
        path->fp = (struct place){path->kept[KEPT_FP].now.kind == HOLDS_OWN ? FROM_FP : NOWHERE, 0};
    if (instruction->flow == FLOW_CALL)
        note_call(path);
}

/* False unless the register ends with its own value, or with one from inside the frame. */
static bool add_rule(struct cfi_row *row, const struct holding *holding, u8 number,
                     struct place cfa)
{
    if (holding->kind != HOLDS_LOADED)
        return holding->kind == HOLDS_OWN;
    struct place from = holding->from;
    if (from.base != cfa.base || from.offset >= cfa.offset ||
        from.offset < (from.base == FROM_SP ? 0 : -FRAME_SIZE_MAX))
        return false;
    struct cfi_rule *rule = &row->rules[row->rule_count++];
    rule->target = number;
    rule->offset = (s32)(from.offset - cfa.offset);
    return true;
}

/* The row that a return at the end of this path implies, or NULL if it cannot be the function's. */
static const struct cfi_row *row_of(const struct cfi_arch *arch, struct path *path,
                                    struct intern *pool)
{
    /* A call that never returns lets a path run on into the next function, which then returns with
     * the stack as it was at that call. A function's own return takes its frame down. */
    if (!is_above_calls(path))
        return NULL;
    struct place cfa = path->sp;
    if (arch->machine == EM_X86_64) {
        path->kept[KEPT_LINK].now = (struct holding){.kind = HOLDS_LOADED, .from = cfa};
        cfa.offset += 8;
    }
    if (!cfa.base || cfa.offset < 0 || cfa.offset > FRAME_SIZE_MAX)
        return NULL;
    union cfi_draft draft;
    memset(&draft, 0, sizeof draft);
    draft.row.kind = CFI_CALL;
    draft.row.cfa_register = cfa.base == FROM_SP ? arch->sp : arch->fp;
    draft.row.cfa_offset = (s32)cfa.offset;
    if (!add_rule(&draft.row, &path->kept[KEPT_FP].now, arch->fp, cfa) ||
        !add_rule(&draft.row, &path->kept[KEPT_LINK].now, arch->return_address, cfa))
        return NULL;
    return cfi_keep_row(arch, &draft.row, pool);
}

static void wait_turn(struct search *search, const struct path *path, u64 address, bool at_front)
{
    if (search->count == WAITING_MAX)
        return;
    search->first -= at_front;
    struct path *place =
        &search->waiting[(search->first + (at_front ? 0 : search->count)) % WAITING_MAX];
    search->count++;
    *place = *path;
    place->address = address;
}

struct instruction cfi_decode_instruction(const struct cfi_arch *arch, struct cursor *in)
{
    return arch->machine == EM_X86_64 ? cfi_decode_x86_64(in) : cfi_decode_arm64(in);
}

static struct instruction fetch_from_pieces(void *code, const struct cfi_arch *arch, u64 *address)
{
    const struct interval *piece = ivmap_find(code, *address);
    if (!piece)
        return (struct instruction){.flow = FLOW_END};
    struct cursor in = cfi_code_at(piece, *address);
    const u8 *start = in.at;
    struct instruction instruction = cfi_decode_instruction(arch, &in);
    *address += (u64)(in.at - start);
    return instruction;
}

/* A frame record shows where the return address is, so the path can end as if it returned now. */
static void leave_by_record(struct path *path, s64 record)
{
    path->sp.offset += record;
    if (path->kept[KEPT_FP].saved_at.base)
        move_register(&path->kept[KEPT_FP], false, path->sp);
    path->sp.offset += 8;
}

/* Advances by one instruction, and returns its flow. The other side of a branch waits its turn. */
static enum flow advance(struct search *search, struct path *path)
{
    if (map_put(&search->seen, path->address)->number++)
        return FLOW_END;
    struct instruction instruction = search->fetch(search->source, search->arch, &path->address);
    if (!search->code && instruction.leaves)
        return FLOW_RETURN;
    if (!search->code && instruction.change == FP_FROM_SP && search->arch->machine == EM_X86_64) {
        leave_by_record(path, instruction.amount);
        return FLOW_RETURN;
    }
    execute(path, &instruction);
    if (instruction.flow == FLOW_BRANCH) {
        wait_turn(search, path, path->address + (u64)instruction.target, true);
    } else if (instruction.flow == FLOW_CALL) {
        wait_turn(search, path, path->address, false);
    } else if (instruction.flow == FLOW_JUMP) {
        path->address += (u64)instruction.target;
        /* Only a tail call leaves for code that has rows of its own. */
        if (search->code && !ivmap_find(search->code, path->address))
            return FLOW_RETURN;
    }
    return instruction.flow;
}

static const struct cfi_row *find_row(struct search *search, int steps, u64 address,
                                      bool after_call, struct intern *pool)
{
    struct path path = {.address = address, .sp = {FROM_SP, 0}, .fp = {FROM_FP, 0}};
    if (after_call)
        note_call(&path);
    const struct cfi_row *row = NULL;
    for (; !row && steps; steps--) {
        enum flow flow = advance(search, &path);
        if (flow == FLOW_RETURN)
            row = row_of(search->arch, &path, pool);
        if (flow != FLOW_RETURN && flow != FLOW_END && flow != FLOW_CALL)
            continue;
        if (!search->count--)
            break;
        path = search->waiting[search->first++ % WAITING_MAX];
    }
    map_free(&search->seen);
    return row ? row : cfi_bare_row(CFI_MISSING, pool);
}

const struct cfi_row *cfi_infer(const struct cfi_arch *arch, const struct ivmap *code, u64 address,
                                bool after_call, struct intern *pool)
{
    struct search search = {
        .arch = arch, .fetch = fetch_from_pieces, .source = (void *)code, .code = code};
    return find_row(&search, STEPS_MAX, address, after_call, pool);
}

const struct cfi_row *cfi_infer_method(const struct cfi_arch *arch, cfi_fetch *fetch, void *source,
                                       u64 address, bool after_call, struct intern *pool)
{
    struct search search = {.arch = arch, .fetch = fetch, .source = source};
    return find_row(&search, METHOD_STEPS_MAX, address, after_call, pool);
}
