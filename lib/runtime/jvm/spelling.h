/* Names as HotSpot's perf map spells them, from those that the JVM has inside. Each appends, and is
 * false for a descriptor that makes no sense. */
#pragma once

#include "base/buf.h"

/* "a.B", "byte[]" */
bool jvm_spell_class(struct buf *out, const char *name);
/* "void a.B.f(int, java.lang.String[])" */
bool jvm_spell_method(struct buf *out, const char *holder, const char *name, const char *signature);
