#include "report/format/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_output(struct output *output)
{
    output->opened = true;
    output->file.fd = STDOUT_FILENO;
    if (!output->path)
        return 0;
    /* A device, a FIFO or a link such as /dev/stdout must not be replaced. */
    struct stat old;
    bool exists = lstat(output->path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        output->file.fd = open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        return output->file.fd < 0 ? fail_errno(&output->err, "cannot write '%s'", output->path)
                                   : 0;
    }
    mode_t mask = umask(0);
    umask(mask);
    mode_t mode = exists ? old.st_mode & 0777 : 0666 & ~mask;
    return atomic_open(&output->file, output->path, mode, &output->err);
}

void output_flush(struct output *output)
{
    if (!output->opened)
        output->status = open_output(output);
    if (output->status == 0 && write_all(output->file.fd, output->text.data, output->text.size) < 0)
        output->status = output->path ? fail_errno(&output->err, "cannot write '%s'", output->path)
                                      : fail_errno(&output->err, "cannot write the output");
    output->text.size = 0;
}

int output_close(struct output *output, bool keep)
{
    if (keep)
        output_flush(output);
    buf_free(&output->text);
    if (!output->file.temporary)
        return output->status;
    if (keep && output->status == 0)
        output->status = atomic_commit(&output->file, &output->err);
    else
        atomic_abandon(&output->file);
    return output->status;
}
