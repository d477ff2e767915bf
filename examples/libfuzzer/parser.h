/* The interface of the library under test. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* How many bytes of the signature `data` starts with. */
int parse(const uint8_t *data, size_t size);
