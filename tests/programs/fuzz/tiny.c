/* For the benchmark: a target whose runs cost nothing but the fuzzer's own work. */
#include "driver.h"

int fuzz_one(const unsigned char *input, size_t size)
{
    const volatile unsigned char *bytes = input;
    return size > 3 && bytes[0] == 't' && bytes[1] == 'i' && bytes[2] == 'n' && bytes[3] == 'y';
}
