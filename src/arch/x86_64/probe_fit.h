/* The allow-list of instructions for uprobes. */
#pragma once

#include "arch/instruction.h"
#include "arch/x86_64/encoding.h"

enum probe_fit probe_fit_of(const struct encoding *encoding);
