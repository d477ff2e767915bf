/* The allow-list of instructions for uprobes. */
#pragma once

#include "cfg/instruction.h"
#include "cfg/x86/encoding.h"

enum probe_fit probe_fit_of(const struct encoding *encoding);
