/* Both sides start through one path, so that even the name given to exec is the same. */
#include "validate/target.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/inputs.h"
#include "binary/dynamic.h"
#include "inject/substitute.h"

#define AUDIT_PREFIX "LD_AUDIT="

void target_release(struct target *target)
{
    FOR_SIDES(side) {
        if (target->binaries[side])
            binary_free(target->binaries[side]);
        free(target->real_paths[side]);
    }
    free(target->stand_in);
    free(target->audit_setting);
    ARRAY_FREE(target->environment);
    string_array_free(&target->command);
}

static struct error *make_environment(struct target *target)
{
    const char *others = getenv("LD_AUDIT");
    char *setting;
    if (asprintf(&setting, AUDIT_PREFIX "%s%s%s", target->stand_in, others ? ":" : "",
                 others ?: "") < 0)
        return error_no_memory();
    target->audit_setting = setting;
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, AUDIT_PREFIX, strlen(AUDIT_PREFIX)) != 0)
            TRY(ARRAY_PUSH(target->environment, *entry));
    TRY(ARRAY_PUSH(target->environment, setting));
    return ARRAY_PUSH(target->environment, NULL);
}

struct error *target_open(const struct validate_options *options, const struct runner *runner,
                          struct target *target)
{
    target->options = options;
    const char *const *paths = options->paths;
    FOR_SIDES(side) {
        TRY(binary_open(paths[side], &target->binaries[side]));
        TRY(binary_check_native(target->binaries[side]));
        target->real_paths[side] = realpath(paths[side], NULL);
        if (!target->real_paths[side])
            return error_errno("cannot open %s", paths[side]);
    }
    target->is_library = binary_is_library(target->binaries[BEFORE]);
    if (target->is_library != binary_is_library(target->binaries[AFTER]))
        return error_new(ERROR_INVALID, "%s is a library and %s is a program. Give two of a kind",
                         paths[!target->is_library], paths[target->is_library]);
    if (target->is_library && !(options->arguments && options->arguments[0]))
        return error_new(ERROR_INVALID, "%s is a library. Give a command that uses it after --",
                         paths[BEFORE]);
    FOR_SIDES(side)
        if (!target->is_library && access(paths[side], X_OK) < 0)
            return error_errno("cannot run %s", paths[side]);
    char *stand_in;
    if (asprintf(&stand_in, "%s/%s", runner_folder(runner),
                 target->is_library ? "substitute.so" : path_file_name(paths[BEFORE])) < 0)
        return error_no_memory();
    target->stand_in = stand_in;
    return target->is_library ? make_environment(target) : NULL;
}

struct error *target_set_input(struct target *target, const char *input, bool *is_named)
{
    const struct validate_options *options = target->options;
    string_array_free(&target->command);
    if (!target->is_library)
        TRY(string_array_add(&target->command, options->paths[BEFORE]));
    *is_named = input && inputs_are_named(options->arguments);
    return inputs_fill_command(options->arguments, input, &target->command);
}

static struct error *write_code(const struct target *target, const char *path, const void *bytes,
                                size_t size)
{
    unlink(path);
    AUTO_CLOSE int file = open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0700);
    if (file < 0)
        return error_errno("cannot write %s", path);
    TRY(file_write_all(file, bytes, size, path));
    return launch_user_give(file, target->options->user, path);
}

static struct error *write_substitute(const struct target *target, enum side side)
{
    const char *name = path_file_name(target->options->paths[BEFORE]);
    AUTO_FREE struct buffer image = {0};
    TRY(substitute_image(name, binary_library_name(target->binaries[BEFORE]) ?: name,
                         target->real_paths[side], &image));
    return write_code(target, target->stand_in, image.bytes, image.size);
}

struct error *target_select(struct target *target, enum side side, struct record_options *options)
{
    unlink(target->stand_in);
    if (target->is_library)
        TRY(write_substitute(target, side));
    else if (symlink(target->real_paths[side], target->stand_in) < 0)
        return error_errno("cannot write %s", target->stand_in);
    target->modules[0] = target->real_paths[side];
    *options = (struct record_options){
        .launch.command = target->command.items,
        .launch.program = target->is_library ? NULL : target->stand_in,
        .launch.environment = target->environment.items,
        .modules = target->is_library ? target->modules : NULL,
        .launch.user = target->options->user,
        .observer = target->options->observer,
    };
    return NULL;
}

struct error *target_copy(const struct target *target, enum side side, const char *name)
{
    const struct binary *binary = target->binaries[side];
    const struct launch_user *user = target->options->user;
    struct stat status;
    if (user && (stat(target->real_paths[side], &status) < 0 ||
                 !(status.st_mode & (status.st_uid == user->uid ? S_IRUSR : S_IROTH))))
        return error_new(ERROR_INVALID, "%s is closed to user %u", binary->path, user->uid);
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*s%s",
             (int)(path_file_name(target->stand_in) - target->stand_in), target->stand_in, name);
    unlink(target->stand_in);
    TRY(write_code(target, path, binary->bytes, binary->size));
    if (strcmp(path, target->stand_in) != 0 && symlink(path, target->stand_in) < 0)
        return error_errno("cannot write %s", target->stand_in);
    return NULL;
}

bool target_names_own_path(const struct target *target)
{
    static const char name[] = "/proc/self/exe";
    const struct binary *binary = target->binaries[BEFORE];
    return memmem(binary->bytes, binary->size, name, strlen(name));
}
