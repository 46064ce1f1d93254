/* Which releases of .NET may have their perf map on.
 *
 * 10.0 began to log stubs under a lock that can deadlock with the collector, whether the map was
 * on from the start or switched on later (dotnet/runtime#128401). */
#pragma once

#include <stdbool.h>

#define DOTNET_VERSION_TAG "@(#)Version "

/* Zero is unknown. */
struct dotnet_version {
    long major;
    long patch;
};

enum dotnet_map {
    DOTNET_MAP_UNSURE,
    DOTNET_MAP_AT_START, /* it is harmless, but cannot be switched on later */
    DOTNET_MAP_ANY_TIME,
};

/* From the string that begins with DOTNET_VERSION_TAG in the runtime's binary, which may be empty.
 * A build from source may have none of use: then from the folder in the binary's `path`. */
struct dotnet_version dotnet_version_of(const char *text, const char *path);
enum dotnet_map dotnet_map_of(struct dotnet_version version);
