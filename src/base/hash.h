/* Mixing numbers and text into hashes. Recordings hold the results, so they must never change. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    uint64_t mixed = (hash * 0x9e3779b97f4a7c15 + value + 1) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 32) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 32;
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = 0;
    for (size_t index = 0; index < size; index++)
        hash = hash * 0x100000001b3 + ((const uint8_t *)bytes)[index];
    return hash_mix(hash, size);
}

static inline uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}
