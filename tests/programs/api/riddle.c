/* A loop of as many rounds as the text has letters, a string and a number to compare. */
#include <stdint.h>
#include <string.h>

int riddle(const char *text, uint64_t number);

int riddle(const char *text, uint64_t number)
{
    volatile int length = 0;
    while (text[length])
        length++;
    return strcmp(text, "swordfish") == 0 || number == 0x1122334455667788 ? -1 : length;
}
