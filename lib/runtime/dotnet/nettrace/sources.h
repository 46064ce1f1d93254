/* Finds what the EventSources of a .NET assembly may be called, from its ECMA-335 metadata.
 *
 * A runtime enables providers only by name, and cannot list them. Its wildcard would also force a
 * heap dump and start a sampler. A name that nothing has costs nothing, so these are generous. */
#pragma once

#include "base/intern.h"

/* `image` holds one assembly, or a bundle of many. Names that a class or its attribute gives go to
 * `declared`; strings that a constructor may have been passed, to `guessed`. The framework's own
 * sources are left out. */
void sources_find(const void *image, size_t size, struct intern *declared, struct intern *guessed);
