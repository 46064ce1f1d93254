/* CRuby, whose frames are read from its memory. */
#include "runtime/ruby/ruby.h"

#include "base/text.h"
#include "runtime/binary.h"
#include "runtime/runtime.h"

static bool is_file(const char *path)
{
    return binary_is_named(path, "ruby") || binary_is_named(path, "libruby") ||
           binary_is_named(path, "libruby-");
}

static enum file_role role_of_file(const char *path)
{
    return is_file(path) ? FILE_INTERPRETER : FILE_FOREIGN;
}

/* "rb::LABEL:FILE" */
static bool spells(const char *name)
{
    return starts_with(name, RUBY_TAG);
}

/* A label may hold colons, as "block in <class:Cart>" does, and may be the operator "<". */
static bool shorten(const char *name, struct short_name *parts)
{
    const char *label = name + strlen(RUBY_TAG), *colon = strchr(label, ':');
    if (!colon || colon == label)
        return false;
    const char *open = memrchr(label, '<', colon - label), *close = strstr(colon, ">:");
    if (open && close &&
        (starts_with(open, "<class:") || starts_with(open, "<module:") ||
         starts_with(open, "<internal:")))
        colon = close + 1;
    buf_add(&parts->function, label, colon - label);
    buf_puts(&parts->file, colon + 1);
    return true;
}

const struct runtime runtime_ruby = {
    .name = "ruby",
    .language = "Ruby",
    .exports = (const char *const[]){"ruby_run_node", NULL},
    .is_file = is_file,
    .role_of_file = role_of_file,
    .snapshot_size = 32 << 10, /* each block that C calls takes most of a kilobyte */
    .reader = &ruby_reader,
    .spells = spells,
    .shorten = shorten,
};
