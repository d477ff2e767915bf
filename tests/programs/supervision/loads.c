/*
 * Runs code that came by an unusual way. The first argument says which:
 *
 *     memfd FILE     copies a program or a .so into a memfd, and runs it from there
 *     jail LIBRARY   closes its descriptors, enters the folder `jail` as nobody, and loads that
 *     many N         loads ./lib0.so and on
 *     maps           prints the path that /proc/self/maps gives for its code
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>

#include "../work.h"

static void run_library(const char *path)
{
    unsigned (*run)(unsigned) = dlsym(dlopen(path, RTLD_NOW), "plugin_run");
    REQUIRE(run && run(9) == work(9));
}

static void run_from_memory(char *path)
{
    int copy = memfd_create(path, 0);
    REQUIRE(sendfile(copy, open(path, O_RDONLY), NULL, 1 << 30) > 0);
    char name[32];
    snprintf(name, sizeof(name), "/proc/self/fd/%d", copy);
    if (strstr(path, ".so"))
        run_library(name);
    else
        REQUIRE(!fexecve(copy, (char *[]){path, NULL}, environ));
}

static void print_own_path(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[4096]; fgets(line, sizeof(line), maps);) {
        char *rest;
        unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
        if ((unsigned long)print_own_path - start < end - start)
            printf("%.4s %s", strchr(line, ' ') + 1, strchr(line, '/'));
    }
}

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    if (!strcmp(arguments[1], "memfd")) {
        run_from_memory(arguments[2]);
    } else if (!strcmp(arguments[1], "jail")) {
        REQUIRE(!close_range(3, ~0U, 0) && !chroot("jail") && !chdir("/") && !setuid(65534));
        run_library(arguments[2]);
    } else if (!strcmp(arguments[1], "many")) {
        for (long index = 0; index < strtol(arguments[2], NULL, 10); index++) {
            char path[32];
            snprintf(path, sizeof(path), "./lib%ld.so", index);
            run_library(path);
        }
    } else {
        print_own_path();
    }
}
