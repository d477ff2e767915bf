/* What inlining takes out of a block's signature. src/arch/x86_64/ implements it. */
#pragma once

#include "arch/instruction.h"

/* The `exact` signature of one direct call, for END_CALL, or of one plain return. */
uint32_t transfer_signature(enum block_end end);
