/* Whether the target's time goes to scripts whose frames perf events would not show here. */
#pragma once

#include "record/plan/plan.h"
#include "runtime/runtime.h"

/* Their runtime, with what stands in the way of BPF and its fix; or NULL. */
const struct runtime *plan_unseen_scripts(const struct plan *plan, struct error *why);
