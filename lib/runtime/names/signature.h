/* Names that spell out a method's types: "RETURN Scope.method(PARAMETERS)" and the like. */
#pragma once

#include "base/buf.h"

/* Appends the scope and the method, and any mark in brackets that follows the parameters. Returns
 * where they begin in `name`; NULL, with nothing added, for a name of another shape. */
const char *signature_shorten(const char *name, struct buf *out);
