/* Each riddle has an answer that chance does not find, and a signal of its own for it. */
#include <signal.h>
#include <stdint.h>
#include <string.h>

#include "driver.h"

static volatile int sink;
/* The compiler must call the functions, with what it cannot know. */
static volatile size_t keyword_size = 10;

__attribute__((noinline)) static void choose(uint32_t value)
{
    switch (value) {
    case 0x5ca1ab10:
        sink += 3;
        break;
    case 0x5ca1ab11:
        sink *= 5;
        break;
    case 0x5ca1ab12:
        sink ^= 7;
        break;
    case 0x5ca1ab13:
        raise(SIGUSR2);
        break;
    case 0x5ca1ab14:
        sink -= 11;
        break;
    case 0x5ca1ab15:
        sink |= 13;
        break;
    case 0x5ca1ab16:
        sink &= 17;
        break;
    default:
        break;
    }
}

int fuzz_one(const unsigned char *input, size_t size)
{
    struct {
        uint32_t narrow, choice;
        uint64_t wide;
        char bytes[12], text[12];
    } fields = {0};
    if (size < sizeof(fields) - 1)
        return 1;
    memcpy(&fields, input, sizeof(fields) - 1);
    if (fields.narrow == 0xfeedc0de)
        raise(SIGABRT);
    if (fields.wide == 0x8badf00d1badb002)
        raise(SIGBUS);
    if (memcmp(fields.bytes, "openSESAME", keyword_size) == 0)
        raise(SIGFPE);
    if (strcmp(fields.text, "swordfish") == 0)
        raise(SIGILL);
    choose(fields.choice);
    return 0;
}
