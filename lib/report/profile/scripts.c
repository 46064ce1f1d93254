#include "report/profile/scripts.h"

#include "base/text.h"
#include "runtime/runtime.h"

u32 scripts_function(struct profile *profile, struct profile_function function, const char *path,
                     u32 line)
{
    const struct runtime *runtime = path && function.name ? runtime_of_scripts(path) : NULL;
    if (path && runtime_file_role(path, NULL) == FILE_INTERPRETER)
        function.role = ROLE_INTERPRETER;
    if (!runtime)
        return profile_function(profile, function);

    struct short_name parts = {0};
    function.role = ROLE_SCRIPT;
    function.module = runtime->name;
    if (runtime_shorten(function.name, &parts) && parts.file.size) {
        function.module = path_leaf(buf_cstr(&parts.file));
        if (line) {
            function.file = buf_cstr(&parts.file);
            function.line = line;
            buf_printf(&parts.function, " %s:%u", function.module, line);
        }
    }
    function.short_label = parts.function.size ? buf_cstr(&parts.function) : NULL;
    u32 id = profile_function(profile, function);
    profile->has_scripts = true;
    buf_free(&parts.function);
    buf_free(&parts.file);
    return id;
}

struct profile_sample scripts_hide_interpreter(const struct profile *profile,
                                               struct profile_sample sample, struct buf *room)
{
    bool has_script = false;
    room->size = 0;
    for (size_t i = 0; profile->has_scripts && i < sample.depth; i++) {
        u32 function = profile->locations[sample.frames[i]].function;
        enum frame_role role = profile->functions[function].role;
        has_script |= role == ROLE_SCRIPT;
        if (role != ROLE_INTERPRETER)
            buf_u32(room, sample.frames[i]);
    }
    if (has_script) {
        sample.frames = (const u32 *)(const void *)room->data;
        sample.depth = room->size / sizeof(u32);
    }
    return sample;
}
