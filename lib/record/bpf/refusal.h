/* Why BPF does not work here. Each fills `why`, and returns a word for the cause. */
#pragma once

#include "base/msg.h"

/* What can be known without loading anything; NULL if nothing stands in the way. */
const char *bpf_foresee_refusal(struct error *why);
const char *offcpurec_foresee_refusal(struct error *why); /* it also needs the kernel's types */
/* For the errno with which loading or attaching failed. */
const char *offcpurec_explain_refusal(int error, struct error *why);
