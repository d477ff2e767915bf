/* Uses a library that holds the workload: linked with it, or else opening the one it is given. */
#include <dlfcn.h>
#include <stddef.h>

__attribute__((weak)) int library_main(int argc, char **argv);

int main(int argc, char **argv)
{
    int (*entry)(int, char **) = library_main;
    if (argc > 1)
        entry = (int (*)(int, char **))dlsym(dlopen(argv[1], RTLD_NOW), "library_main");
    return entry ? entry(argc - (argc > 1), argv + (argc > 1)) : 2;
}
