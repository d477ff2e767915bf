/* What driver.c needs of a target. */
#pragma once

#include <stddef.h>

int fuzz_one(const unsigned char *input, size_t size);
