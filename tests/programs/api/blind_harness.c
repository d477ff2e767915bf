/* The libFuzzer example without ucov. Instrumented, it gives the fuzzer one feature to start from.
 */
#include "../../../examples/libfuzzer/parser.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse(data, size);
    return 0;
}
