/* For each word of standard input, prints what ucov's decoder makes of it, or "invalid". */
#include <inttypes.h>
#include <stdio.h>

#include "arch/aarch64/aarch64.h"

int main(void)
{
    uint32_t word;
    for (uint64_t address = 0; fread(&word, sizeof(word), 1, stdin); address += sizeof(word)) {
        struct instruction instruction;
        struct effect effect;
        if (aarch64_decode((uint8_t *)&word, sizeof(word), address, &instruction) &&
            aarch64_effect((uint8_t *)&word, sizeof(word), address, &effect))
            printf("%u %u %u %" PRIu64 " %" PRIu64 "\n", instruction.end, instruction.fit,
                   a64_written(word, a64_form_of(word)), instruction.target | instruction.data,
                   effect.source.offset);
        else
            puts("invalid");
    }
    return 0;
}
