/* A zip: unpack it both ways, and see that nothing is written outside the folder, or on a failure.
 */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "report/archive/tracezip.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)place;
    if (kind != FTW_F && kind != FTW_DP)
        abort();
    return remove(path);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    char parent[] = "/dev/shm/fuzz-archive-XXXXXX";
    int in = memfd_create("input", 0);
    if (!mkdtemp(parent) || write_all(in, data, size) < 0)
        abort();
    char *archive = xformat("/proc/self/fd/%d", in), *folder = xformat("%s/out", parent);
    struct unpack_options options = {archive, folder, .limit = 4 << 20, .lean = size % 2};
    struct error err;
    tracezip_print_kind(archive, &err);
    if (tracezip_unpack(&options, &err) == 0) {
        tracezip_print_notes(folder, &err);
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    }
    if (rmdir(parent) < 0)
        abort();
    free(folder);
    free(archive);
    close(in);
    return 0;
}
