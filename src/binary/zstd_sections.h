/* Debug sections that are compressed with Zstandard, which libelf before 0.189 cannot unpack. */
#pragma once

#include "base/buffer.h"

struct Elf;

bool zstd_sections_exist(struct Elf *elf);

/* Fills `image` with a copy of the file in which they are plain. A damaged one stays as it is. */
MUST_CHECK struct error *zstd_sections_unpack(struct Elf *elf, struct buffer *image);
