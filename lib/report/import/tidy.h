/* Spells a native name that perf has demangled as we would have. */
#pragma once

#include "report/import/lines.h"

/* The part of `name` without its return type, parameters, clone mark or Rust hash. */
struct span tidy_name(struct span name);
