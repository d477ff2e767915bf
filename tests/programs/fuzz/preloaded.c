/* Writes down each program in which it starts. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

__attribute__((constructor)) static void start(void)
{
    dprintf(open("loaded", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600), "%s\n",
            program_invocation_short_name);
}
