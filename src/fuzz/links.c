/* Attaches the fuzzer's shared memory, and finds the file in which it would put the inputs. */
#include "fuzz/links.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"

#define INPUT_NAME ".cur_input"
#define EXTENSION_LETTERS "._-0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct error *links_attach(struct fuzzer_links *links)
{
    struct direct_links *direct = &links->direct;
    direct->request = REQUEST_PIPE;
    direct->reply = REPLY_PIPE;
    TRY(shared_memory_attach("__AFL_SHM_ID", &direct->map));
    if (!direct->map.bytes)
        TRY(shared_memory_create(FUZZ_MAP_SIZE_MAX, &direct->map));
    TRY(shared_memory_attach("__AFL_CMPLOG_SHM_ID", &direct->log));
    if (!direct->log.bytes)
        return NULL;
    TRY(cmplog_find_version(direct->log.size, &links->cmplog));
    direct->log_layout = &links->cmplog->layout;
    return NULL;
}

void links_release(struct fuzzer_links *links)
{
    shared_memory_release(&links->direct.map);
    shared_memory_release(&links->direct.log);
    shared_memory_release(&links->input);
}

/* afl-fuzz has put an absolute path in the place of @@, perhaps after the name of an option. */
static const char *find_input_path(char *const *command)
{
    for (char *const *argument = command + 1; *argument; argument++) {
        const char *name = path_file_name(*argument);
        if (strncmp(name, INPUT_NAME, strlen(INPUT_NAME)) == 0 &&
            !name[strspn(name, EXTENSION_LETTERS)])
            return strchr(*argument, '/');
    }
    return NULL;
}

static bool is_writable_file(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
           (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDWR;
}

/* The program may read its input on the way to the harness, before the fuzzer has written one. */
static struct error *write_first_input(const char *path)
{
    AUTO_CLOSE int file = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    return file < 0 ? NULL : file_write_all(file, "\n", 1, path);
}

struct error *links_share_inputs(struct fuzzer_links *links, struct target_options *target)
{
    target->input_path = find_input_path(target->record.launch.command);
    if (target->style == FORK_PLAIN || (target->style == FORK_PERSISTENT && !target->input_path &&
                                        !is_writable_file(STDIN_FILENO)))
        return NULL;
    TRY(shared_memory_attach("__AFL_SHM_FUZZ_ID", &links->input));
    target->input = links->input;
    if (target->style != FORK_HARNESS)
        return NULL;
    return links->input.bytes ? write_first_input(target->input_path)
                              : error_new(ERROR_INVALID, "--harness needs a fuzzer that puts its "
                                                         "inputs into shared memory");
}
