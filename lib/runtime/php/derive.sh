#!/bin/sh
# Prints the rows of layouts.inc, from the headers of the PHPs that are named.
#   derive.sh /usr/include/php/20220829 PREFIX/include/php ... >layouts.inc
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat >"$work/row.c" <<'END'
#include <php.h>
#include <zend_generators.h>

#undef printf
#define VALUE(name, value) printf(" .%s = %d,", #name, (int)(value))
#define SAME(one, other) _Static_assert((one) == (other), #one);

/* What the reader takes to be the same in every version. */
#include "fixed.h"
SAME(offsetof(zend_module_entry, zend_api), MODULE_API)
SAME(offsetof(HashTable, arData), TABLE_BUCKETS)
SAME(offsetof(zend_string, h), STRING_HASH)
SAME(offsetof(zend_string, len), STRING_LENGTH)
SAME(offsetof(zend_string, val), STRING_BYTES)
SAME(offsetof(zend_class_entry, name), CLASS_NAME)
SAME(offsetof(zend_function, common.fn_flags), 4)
SAME(offsetof(zend_function, common.function_name), FUNCTION_NAME)
SAME(offsetof(zend_function, common.scope), FUNCTION_SCOPE)
SAME(offsetof(zend_execute_data, func), FRAME_FUNCTION)
SAME(offsetof(zend_execute_data, This.u1.type_info), FRAME_CALL_INFO)
SAME(offsetof(zend_execute_data, prev_execute_data), FRAME_PREVIOUS)
SAME(ZEND_INTERNAL_FUNCTION, TYPE_INTERNAL)
SAME(ZEND_USER_FUNCTION, TYPE_USER)
SAME(ZEND_EVAL_CODE, TYPE_EVAL)
SAME(ZEND_CALL_TOP, CALL_IS_TOP)
SAME(ZEND_CALL_GENERATOR, CALL_IS_GENERATOR)
SAME(ZEND_ACC_CALL_VIA_TRAMPOLINE, FUNCTION_IS_TRAMPOLINE)

int main(void)
{
    printf("{");
    VALUE(minor, PHP_MINOR_VERSION);
    VALUE(api, ZEND_MODULE_API_NO);
    VALUE(functions, offsetof(zend_executor_globals, function_table));
    VALUE(innermost, offsetof(zend_executor_globals, current_execute_data));
    VALUE(file, offsetof(zend_op_array, filename));
    printf("\n");
    VALUE(generator_frame, offsetof(zend_generator, execute_data));
    VALUE(generator_delegate, offsetof(zend_generator, node.parent));
    VALUE(generator_placeholder, offsetof(zend_generator, execute_fake));
    puts("},");
}
END

echo "/* Made by derive.sh from PHP's headers. */"
for headers; do
    "${CC:-cc}" -w -D_GNU_SOURCE -I"$headers" -I"$headers/main" -I"$headers/Zend" \
        -I"$headers/TSRM" -iquote "$(dirname "$0")" -o "$work/row" "$work/row.c"
    "$work/row"
done
