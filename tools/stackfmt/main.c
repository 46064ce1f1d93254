/* stackfmt: prints a stream in a viewer's format. */
#include <errno.h>
#include <stdio.h>

#include "base/cli.h"
#include "request.h"
#include "runtime/elf.h"

static void print_formats(void)
{
    struct buf text = {0};
    format_put_help(&text);
    fputs(buf_cstr(&text), stdout);
    buf_free(&text);
}

static void print_traits(const struct format *format)
{
    printf("%s%s%s\n", format->name, format->traits & FORMAT_TABLE ? " table" : "",
           format->traits & FORMAT_SHOWS_VERDICT ? " verdict" : "");
}

TOOL_MAIN(stackfmt)
{
    runtime_add_elf_readers();
    struct request request;
    struct error err;
    request_parse(&request, argc, argv);
    int status = 0;
    if (request.action == ACTION_FORMATS)
        print_formats();
    else if (request.action == ACTION_CHECK)
        puts(request.job.renderings[0].format->name);
    else if (request.action == ACTION_TRAITS)
        print_traits(request.job.renderings[0].format);
    else if (request.action == ACTION_COMPARE)
        status = request_compare(&request);
    else
        status = render(&request.job, &err);
    request_free(&request);
    return cli_finish(status >= 0 ? status : status == -EPIPE ? 1 : msg_report(&err));
}
