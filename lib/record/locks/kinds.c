#include "record/locks/kinds.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/notes.h"

enum {
    FRAMES_READ = 32,
    NAMELESS_MOST = 4, /* frames at the leaf, past which a lock's own function may be among them */
};

#define SHARED(text)                                \
    {                                               \
        .pattern = (text), .kind = LOCK_SHARED_WORD \
    }
#define OWN(text)                                \
    {                                            \
        .pattern = (text), .kind = LOCK_OWN_WORD \
    }

/* Of the C libraries, which C++ builds on, and of Rust. */
static const struct lock_rule native_rules[] = {
    SHARED("*pthread_mutex_*lock*"),
    SHARED("*pthread_rwlock_*[rw][dr]lock*"),
    SHARED("*lll_lock_wait*"),
    SHARED("__lock"),
    SHARED("__lockfile"),
    SHARED("mtx_*lock"),
    SHARED("__cxa_guard_acquire"),
    SHARED("std::sys*::lock_contended*"),
    SHARED("std::sys*::read_contended*"),
    SHARED("std::sys*::write_contended*"),
    SHARED("<std::sys*>::*_contended*"),
    OWN("*parking_lot::raw_*::lock_*slow*"),
    OWN("absl::*Mutex::Lock*"),
    {0},
};

struct match {
    const struct lock_rule *rule; /* or NULL */
    const struct runtime *runtime;
};

static const struct lock_rule *find_rule(const struct lock_rule *rules, const char *text)
{
    for (; rules && rules->pattern; rules++)
        if (fnmatch(rules->pattern, text, 0) == 0)
            return rules;
    return NULL;
}

static struct match match_of(struct lock_judge *judge, const struct symbol *symbol)
{
    struct map_slot *slot = map_put(&judge->rules, symbol->index);
    if (slot->pointer)
        return *(struct match *)slot->pointer;
    struct match *match = slot->pointer = xcalloc(1, sizeof *match);
    const char *text = symbol->name ? symbol->name : symbol->module ? symbol->module : "";
    match->rule = find_rule(native_rules, text);
    RUNTIME_EACH(runtime)
    if (!match->rule && (match->rule = find_rule(runtime->locks, text)))
        match->runtime = runtime;
    return *match;
}

static bool is_own(const struct runtime *runtime, const struct symbol *symbol)
{
    return symbol->module && runtime_of_file(symbol->module) == runtime;
}

/* A runtime's stripped code, which may hold its locks. */
static bool is_veiled(const struct symbol *symbol)
{
    return !symbol->name && symbol->module &&
           runtime_file_role(symbol->module, NULL) == FILE_NATIVE;
}

enum lock_kind lock_judge_wait(struct lock_judge *judge, const struct process *process,
                               const struct sample *sample)
{
    const struct runtime *if_own = NULL, *if_script = NULL;
    size_t depth = 0, nameless = 0;
    bool follows_veiled = false, unclear = false;
    for (struct frames frames = frames_of(sample); depth < FRAMES_READ && frames_next(&frames);) {
        if (frames.kernel || frames.guest)
            continue;
        const struct symbol *symbol =
            symbolize(judge->symbolizer, process, frames.address - frames.is_return, false).symbol;
        nameless += nameless == depth++ && !symbol->name;
        if (if_own && is_own(if_own, symbol))
            return LOCK_SHARED_WORD;
        struct match match = match_of(judge, symbol);
        enum lock_kind kind = match.rule ? match.rule->kind : LOCK_UNKNOWN;
        if (kind == LOCK_IDLE || kind == LOCK_SHARED_WORD || kind == LOCK_OWN_WORD)
            return kind;
        if (if_script && symbol->name && if_script->spells(symbol->name))
            return LOCK_OWN_WORD;
        unclear |= follows_veiled && symbol->kind == CODE_JIT && !match.rule;
        follows_veiled = is_veiled(symbol);
        if_own = kind == LOCK_IF_OWN ? match.runtime : NULL;
        if_script = kind == LOCK_IF_SCRIPT ? match.runtime : if_script;
        if (match.rule && match.rule->caveat &&
            !map_put(&judge->caveats, (uintptr_t)match.rule)->number++)
            note_problem("unknown-waits", match.rule->caveat, match.rule->fix);
    }
    unclear |= if_script || depth < 2 || nameless >= MIN(depth, NAMELESS_MOST);
    return unclear ? LOCK_UNKNOWN : LOCK_IDLE;
}

void lock_judge_free(struct lock_judge *judge)
{
    MAP_EACH(slot, &judge->rules)
    {
        free(slot->pointer);
    }
    map_free(&judge->rules);
    map_free(&judge->caveats);
}
