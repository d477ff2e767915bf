/* The two kinds of hardware trace. Each decodes all streams of a file. */
#pragma once

#include "hwtrace/memory.h"

MUST_CHECK struct error *pt_decode(struct decoding *decoding, bool counts_packets);
MUST_CHECK struct error *bts_decode(struct decoding *decoding);
