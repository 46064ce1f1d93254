/* Finds a stripped binary's debug file, in the places where gdb looks. */
#include <stdlib.h>

#include "base/text.h"
#include "symbols/capture/source.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* Frees `path`. */
static void try_path(struct symbol_source *source, struct gate *gate, char *path)
{
    struct elffile *file = source->candidate_count < DEBUG_CANDIDATES_MAX
                               ? elffile_open(gate_open_file(gate, path, NULL))
                               : NULL;
    if (file && elffile_has(file, ".symtab"))
        source->candidates[source->candidate_count++] = file;
    else
        elffile_close(file);
    free(path);
}

void debugfile_search(struct symbol_source *source, struct gate *gate, const char *path)
{
    u32 crc;
    const char *link = elffile_debuglink(source->file, &crc);
    if (!gate || (!link && elffile_has(source->file, ".debug_info")))
        return;
    char hex[BUILD_ID_HEX_SIZE] = "";
    build_id_hex(&source->id, hex);
    try_path(source, gate, xformat(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2));
    if (path[0] != '/')
        return;
    int folder = (int)(path_leaf(path) - path);
    if (!link) {
        try_path(source, gate, xformat(DEBUG_FOLDER "%s.debug", path));
        return;
    }
    try_path(source, gate, xformat("%.*s%s", folder, path, link));
    try_path(source, gate, xformat("%.*s.debug/%s", folder, path, link));
    try_path(source, gate, xformat(DEBUG_FOLDER "%.*s%s", folder, path, link));
}

struct elffile *debugfile_choose(const struct symbol_source *source, const char *section)
{
    u32 crc;
    for (size_t i = 0; i < source->candidate_count; i++) {
        struct elffile *candidate = source->candidates[i];
        if (!elffile_has(candidate, section))
            continue;
        struct build_id id = elffile_build_id(candidate);
        if (id.size ? build_id_equal(&id, &source->id)
                    : elffile_debuglink(source->file, &crc) && elffile_crc(candidate) == crc)
            return candidate;
    }
    return NULL;
}
