/* PHP, whose frames are read from its memory. */
#include "runtime/php/php.h"
#include "base/text.h"
#include "runtime/binary.h"
#include "runtime/runtime.h"

static bool is_file(const char *path)
{
    return binary_is_named(path, "php") || binary_is_named(path, "php-fpm") ||
           binary_is_named(path, "php-cgi") || binary_is_named(path, "libphp");
}

static enum file_role role_of_file(const char *path)
{
    return is_file(path) || binary_is_named(path, "opcache") ? FILE_INTERPRETER : FILE_FOREIGN;
}

/* "php::[CLASS::]FUNCTION:FILE" */
static bool spells(const char *name)
{
    return starts_with(name, PHP_TAG);
}

/* From 8.4 a closure's name holds colons, as in "{closure:/app/index.php:12}". */
static bool shorten(const char *name, struct short_name *parts)
{
    const char *function = name + strlen(PHP_TAG);
    int depth = 0;
    for (const char *at = function; *at; at++) {
        depth += (*at == '{') - (*at == '}');
        if (at[0] == ':' && at[1] == ':') {
            at++;
        } else if (*at == ':' && depth <= 0 && at > function) {
            buf_add(&parts->function, function, at - function);
            buf_puts(&parts->file, at + 1);
            return true;
        }
    }
    return false;
}

const struct runtime runtime_php = {
    .name = "php",
    .language = "PHP",
    .exports = (const char *const[]){"zend_call_function", NULL},
    .is_file = is_file,
    .role_of_file = role_of_file,
    .snapshot_size = 16 << 10, /* two buffers for paths lie above every script */
    .reader = &php_reader,
    .spells = spells,
    .shorten = shorten,
};
