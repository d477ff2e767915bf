/* Calls a library that is loaded at the start. */
#include "../work.h"

unsigned plugin_run(unsigned rounds);

int main(void)
{
    printf("%u\n", plugin_run(work(4)) + plugin_run(9));
}
