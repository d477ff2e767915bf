/* Telling which file an output is. */
#include "cli/output.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

bool output_is_standard(const char *path)
{
    struct stat standard;
    return strcmp(path, "-") == 0 ||
           (fstat(STDOUT_FILENO, &standard) == 0 && path_leads_to(path, &standard));
}

bool output_is_input(const char *output, const char *input)
{
    struct stat file;
    int result = strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &file) : stat(input, &file);
    return result == 0 && S_ISREG(file.st_mode) && path_leads_to(output, &file);
}

struct error *output_check_recording(const char *output, const char *source)
{
    if (strcmp(output, "-") == 0)
        return error_new(ERROR_INVALID, "-o - does not work here. Name a file for the recording");
    if (source && output_is_input(output, source))
        return error_new(ERROR_INVALID,
                         "the recording would replace %s. Choose another file with -o", source);
    return NULL;
}
