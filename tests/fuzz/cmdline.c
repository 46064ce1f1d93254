/* A process's command line, which it can overwrite with anything. */
#include "os/program.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct buf line = {0};
    struct program_names names = {0};
    buf_add(&line, data, size);
    const char *text = buf_cstr(&line);
    program_names_parse(text, size, size % 2 ? text : NULL, &names);
    program_is_called(&names, "lib/app.jar");
    program_is_called(&names, program_name(&names));
    program_names_free(&names);
    buf_free(&line);
    return 0;
}
