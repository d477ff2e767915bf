/* plugin_host ROUNDS LIBRARY... loads, calls and unloads each library in each round. */
#include <dlfcn.h>

#include "../work.h"

SEPARATE static unsigned call(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    unsigned (*run)(unsigned) = dlsym(library, "plugin_run");
    unsigned result = run(9);
    REQUIRE(!dlclose(library));
    return result;
}

int main(int count, char **arguments)
{
    unsigned total = 0;
    for (volatile int rounds = atoi(arguments[1]); rounds > 0; rounds--)
        for (int index = 2; index < count; index++)
            total += call(arguments[index]);
    printf("%u\n", total);
}
