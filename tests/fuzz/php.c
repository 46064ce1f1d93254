/* PHP's reader, on each version of a small PHP that is made up here. */
#include "runtime/php/php.h"

#include "loops.h"

extern const struct runtime runtime_php;

static const struct php_layout layouts[] = {
#include "runtime/php/layouts.inc"
};

static u64 string(const char *text)
{
    u64 hash = 5381;
    for (const char *at = text; *at; at++)
        hash = hash * 33 + (u8)*at;
    u64 address = PUT(0, hash | 1ULL << 63, strlen(text));
    put(text, strlen(text) + 1);
    return address;
}

static u64 function(const struct php_layout *layout, u64 type, const char *name, u64 scope)
{
    u64 address = PUT_AT(allocate(layout->file + 8), type, name ? string(name) : 0, scope);
    PUT_AT(address + layout->file, string("/app/index.php"));
    return address;
}

static u64 frame(u64 address, u64 running, u64 call_info, u64 previous)
{
    return PUT_AT(address ? address : allocate(56), 0, 0, 0, running, 0, call_info, previous);
}

static u64 generator(const struct php_layout *layout, u64 own_frame, u64 delegate)
{
    u64 address = allocate(layout->generator_placeholder + 56);
    PUT_AT(address + layout->generator_frame, own_frame);
    PUT_AT(address + layout->generator_delegate, delegate);
    return address;
}

/* A script, a method, a built-in, and a generator that delegates to another. */
static void make_php(struct made_process *process, u8 kind)
{
    const struct php_layout *layout = &layouts[kind % COUNT_OF(layouts)];
    u64 constants = DATA + 0x300, generating = CALL_IS_TOP | CALL_IS_GENERATOR;
    const struct export exported[] = {
        {"executor_globals", DATA},
        {"zend_ce_exception", constants},
        {"zend_ce_closure", constants + 8},
        {"module_registry", PUT(0, 0, PUT(PUT((u64)layout->api << 32)))},
        {"execute_ex", LOOP},
        {"zend_get_executed_filename_ex", PUT_AT(CODE, layout->file)},
    };
    make_binary(process, exported, COUNT_OF(exported));
    u64 class = PUT(0, string("Exception"));
    PUT_AT(constants, class, class);

    u64 built_in = function(layout, TYPE_INTERNAL, "iterator_to_array", 0);
    u64 script = frame(0, function(layout, TYPE_USER, NULL, 0), CALL_IS_TOP, 0);
    u64 method = frame(0, function(layout, TYPE_USER, "run", class), 0, script);
    u64 running = allocate(56), inner = generator(layout, running, 0);
    u64 outer =
        generator(layout, frame(0, function(layout, TYPE_USER, "outer", 0), generating, 0), inner);
    u64 placeholder =
        frame(outer + layout->generator_placeholder, 0, 0, frame(0, built_in, 0, method));
    frame(running, function(layout, TYPE_USER, "inner", 0), generating, placeholder);
    PUT_AT(DATA + layout->functions, PUT(0, 0, PUT(built_in)));
    PUT_AT(DATA + layout->innermost, running);
    make_natives(process, running, method);
    process->functions = 5;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    return fuzz_interpreter(&runtime_php, make_php, false, cursor_of(data, MIN(size, 1024)));
}
