/* Finds and hashes the current input. */
#include "fuzz/input.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

void input_release(struct input *input)
{
    ARRAY_FREE(input->paths);
    buffer_free(&input->contents);
}

static bool is_fresh_file(const char *path, struct timespec since)
{
    struct stat status;
    /* Some file systems keep only whole seconds. */
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mtime >= since.tv_sec;
}

struct error *input_find(struct input *input, char *const *command, struct timespec since)
{
    struct stat status;
    input->is_on_standard_input = fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    /* The path may follow an option's name, as in --file=@@ or -f@@. */
    for (char *const *argument = command + 1; *argument; argument++) {
        const char *equals = strchr(*argument, '=');
        const char *candidates[] = {*argument, equals ? equals + 1 : NULL, strchr(*argument, '/')};
        for (size_t index = 0; index < LENGTH_OF(candidates); index++) {
            if (candidates[index] && is_fresh_file(candidates[index], since)) {
                TRY(ARRAY_PUSH(input->paths, candidates[index]));
                break;
            }
        }
    }
    return NULL;
}

/* One read gives a whole regular file if there is room for more. */
static struct error *add_file(struct input *input, int file, uint64_t *hash)
{
    for (size_t room = 1 << 16;; room = input->contents.capacity * 2) {
        if (!buffer_reserve(&input->contents, room))
            return error_no_memory();
        ssize_t size = pread(file, input->contents.bytes, input->contents.capacity, 0);
        if (size < (ssize_t)input->contents.capacity) {
            *hash = XXH3_64bits_withSeed(input->contents.bytes, size < 0 ? 0 : (size_t)size, *hash);
            return NULL;
        }
    }
}

struct error *input_hash(struct input *input, uint64_t *hash)
{
    *hash = 0;
    if (input->is_on_standard_input)
        TRY(add_file(input, STDIN_FILENO, hash));
    ARRAY_FOR(path, input->paths) {
        AUTO_CLOSE int file = open(*path, O_RDONLY | O_CLOEXEC);
        TRY(add_file(input, file, hash));
    }
    return NULL;
}
