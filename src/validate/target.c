/* Both sides start through one path, so that even the name given to exec is the same. */
#include "validate/target.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/format.h"
#include "base/inputs.h"
#include "binary/dynamic.h"
#include "inject/substitute.h"

#define AUDIT_PREFIX "LD_AUDIT="
#define RANDOM_DEVICE "random_device"
#define OWN_PATH "/proc/self/exe"

enum {
    /* The kernel aligns a program as its segments ask, and a rewriter's may ask for huge pages. */
    ALIGNMENT_SLACK = 4 << 20
};

void target_release(struct target *target)
{
    FOR_SIDES(side) {
        if (target->binaries[side])
            binary_free(target->binaries[side]);
        free(target->real_paths[side]);
        free(target->copies[side]);
        map_free(&target->real_mappings[side].file_pages);
    }
}

static struct error *check_kinds(const struct target *target)
{
    const struct validate_options *options = target->options;
    const char *const *paths = options->paths;
    if (target->is_library != binary_is_library(target->binaries[AFTER]))
        return error_new(ERROR_INVALID, "%s is a library and %s is a program. Give two of a kind",
                         paths[!target->is_library], paths[target->is_library]);
    if (target->is_library && !(options->arguments && options->arguments[0]))
        return error_new(ERROR_INVALID, "%s is a library. Give a command that uses it after --",
                         paths[BEFORE]);
    FOR_SIDES(side)
        if (!target->is_library && access(paths[side], X_OK) < 0)
            return error_errno("cannot run %s", paths[side]);
    return NULL;
}

struct error *target_open(const struct validate_options *options, struct target *target)
{
    target->options = options;
    FOR_SIDES(side) {
        TRY(binary_open(options->paths[side], &target->binaries[side]));
        TRY(binary_check_native(target->binaries[side]));
        target->real_paths[side] = realpath(options->paths[side], NULL);
        if (!target->real_paths[side])
            return error_errno("cannot open %s", options->paths[side]);
    }
    const struct binary *original = target->binaries[BEFORE], *rewritten = target->binaries[AFTER];
    target->is_library = binary_is_library(original);
    target->are_identical = original->size == rewritten->size &&
                            memcmp(original->bytes, rewritten->bytes, original->size) == 0;
    target->asks_own_path = !target->is_library &&
                            strcmp(target->real_paths[BEFORE], target->real_paths[AFTER]) != 0 &&
                            memmem(original->bytes, original->size, OWN_PATH, strlen(OWN_PATH));
    target->uses_random_device =
        memmem(original->bytes, original->size, RANDOM_DEVICE, strlen(RANDOM_DEVICE));
    struct error *error = e9patch_read_mapping(rewritten, &target->real_mappings[AFTER]);
    if (error)
        return error_wrap(error, "cannot validate %s", options->paths[AFTER]);
    target->real_mappings[BEFORE].binary = original;
    return check_kinds(target);
}

uint64_t target_heap_slack(const struct target *target)
{
    uint64_t ends[SIDES] = {0, 0};
    FOR_SIDES(side)
        ARRAY_FOR(segment, target->binaries[side]->segments)
            ends[side] = MAX(ends[side], segment->address + segment->memory_size);
    uint64_t distance = MAX(ends[BEFORE], ends[AFTER]) - MIN(ends[BEFORE], ends[AFTER]);
    return target->is_library || !distance ? 0 : distance + ALIGNMENT_SLACK;
}

static struct error *name_file(const struct runner *runner, const char *name, char **path)
{
    return format_text(path, "%s/%s", runner_folder(runner), name);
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

struct error *target_write_copies(struct target *target, const struct runner *runner,
                                  const struct buffer *original)
{
    const struct launch_user *user = target->options->user;
    FOR_SIDES(side) {
        const struct binary *binary = target->binaries[side];
        struct stat status;
        if (user && (stat(target->real_paths[side], &status) < 0 ||
                     !(status.st_mode & (status.st_uid == user->uid ? S_IRUSR : S_IROTH))))
            return error_new(ERROR_INVALID, "%s is closed to user %u", binary->path, user->uid);
        AUTO_FREE char *path = NULL;
        TRY(name_file(runner, side == BEFORE ? "original" : "rewritten", &path));
        TRY(side == BEFORE ? write_code(target, path, original->bytes, original->size)
                           : write_code(target, path, binary->bytes, binary->size));
        target->copies[side] = TAKE(path);
    }
    return NULL;
}

void command_release(struct command *command)
{
    free(command->stand_in);
    free(command->substitute);
    free(command->audit_setting);
    ARRAY_FREE(command->environment);
    string_array_free(&command->words);
}

static struct error *make_environment(struct command *command)
{
    const char *others = getenv("LD_AUDIT");
    TRY(format_text(&command->audit_setting, AUDIT_PREFIX "%s%s%s", command->substitute,
                    others ? ":" : "", others ?: ""));
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, AUDIT_PREFIX, strlen(AUDIT_PREFIX)) != 0)
            TRY(ARRAY_PUSH(command->environment, *entry));
    TRY(ARRAY_PUSH(command->environment, command->audit_setting));
    return ARRAY_PUSH(command->environment, NULL);
}

static bool may_start_programs(const struct binary *binary)
{
    static const char *const calls[] = {"exec",  "fexecve", "posix_spawn", "system",
                                        "popen", "syscall", NULL};
    return !binary->interpreter || dynamic_imports_any(binary, calls);
}

struct error *command_open(const struct target *target, struct runner *runner, const char *input,
                           struct command *command)
{
    const struct validate_options *options = target->options;
    command->target = target;
    TRY(name_file(runner, path_file_name(options->paths[BEFORE]), &command->stand_in));
    if (target->is_library) {
        TRY(name_file(runner, "ucov-substitute.so", &command->substitute));
        TRY(make_environment(command));
    } else {
        TRY(string_array_add(&command->words, options->paths[BEFORE]));
        /* A program that starts itself by name, as by argv[0], must get the file under test. */
        if (!options->is_live || may_start_programs(target->binaries[BEFORE]))
            TRY(runner_redirect_exec(runner, target->real_paths[BEFORE], command->stand_in));
    }
    return inputs_fill_command(options->arguments, input, &command->words);
}

static struct error *write_substitute(const struct command *command)
{
    const struct target *target = command->target;
    const char *name = path_file_name(target->options->paths[BEFORE]);
    AUTO_FREE struct buffer image = {0};
    TRY(substitute_image(name, binary_library_name(target->binaries[BEFORE]) ?: name,
                         command->modules[0], &image));
    return write_code(target, command->substitute, image.bytes, image.size);
}

/* If the original has none, the rewritten file's is writable only for the rewriter's own data. */
static bool has_writable_code(const struct binary *binary)
{
    ARRAY_FOR(segment, binary->segments)
        if (segment->is_executable && segment->is_writable)
            return true;
    return false;
}

/* A hard link to a copy is the one way to give /proc/self/exe the same answer for both. */
struct error *command_select(struct command *command, enum side side, bool uses_copy,
                             struct record_options *options)
{
    const struct target *target = command->target;
    unlink(command->stand_in);
    if ((uses_copy ? link(target->copies[side], command->stand_in)
                   : symlink(target->real_paths[side], command->stand_in)) < 0)
        return error_errno("cannot write %s", command->stand_in);
    command->modules[0] = uses_copy ? command->stand_in : target->real_paths[side];
    if (target->is_library)
        TRY(write_substitute(command));
    *options = (struct record_options){
        .launch.command = command->words.items,
        .launch.program = target->is_library ? NULL : command->stand_in,
        .launch.environment = command->environment.items,
        .modules = target->is_library ? command->modules : NULL,
        .launch.user = target->options->user,
        .has_fixed_modules = true,
        .has_constant_code = !has_writable_code(target->binaries[BEFORE]),
    };
    return NULL;
}
