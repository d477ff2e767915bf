/* Finds out whether BTI guards a mapping, which only /proc/PID/smaps tells. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/machine.h"

/* The kernel walks the pages of each mapping that is read, so this stops at the one in question. */
int machine_hidden_protection(pid_t tid, uint64_t address)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/smaps", tid ?: getpid());
    FILE *file = getauxval(AT_HWCAP2) & HWCAP2_BTI ? fopen(path, "re") : NULL;
    if (!file)
        return 0;
    char *line = NULL, *end;
    size_t capacity = 0;
    bool holds_address = false, is_found = false;
    while (!is_found && getline(&line, &capacity, file) > 0) {
        uint64_t start = strtoull(line, &end, 16);
        if (*end == '-')
            holds_address = start <= address && address < strtoull(end + 1, NULL, 16);
        is_found = holds_address && strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0;
    }
    int protection = is_found && strstr(line, " bt") ? PROT_BTI : 0;
    free(line);
    fclose(file);
    return protection;
}
