/* Makes rules of the options, and holds mapped files to them. */
#include "record/selection.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "binary/dynamic.h"
#include "process/mappings.h"
#include "process/status.h"

enum {
    PROGRAMS_KEPT = 1000,
    PROGRAMS_SHOWN = 4,
};

void selection_release(struct file_selection *selection)
{
    ARRAY_FOR(rule, selection->rules)
        free(rule->path);
    ARRAY_FREE(selection->rules);
    name_set_free(&selection->other_programs);
}

static bool is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 &&
           (!path[length] || path[length] == '/' || length == 1);
}

static bool is_of_system(const char *path)
{
    static const char *const folders[] = {"/usr", "/bin",  "/sbin",      "/lib",      "/lib64",
                                          "/etc", "/snap", "/nix/store", "/gnu/store"};
    for (size_t index = 0; index < LENGTH_OF(folders); index++)
        if (is_within(path, folders[index]) && !is_within(path, "/usr/src") &&
            !is_within(path, "/usr/local/src"))
            return true;
    return false;
}

/* Resolves as much of the path as exists. */
static char *make_absolute(const char *path)
{
    char *result = realpath(path, NULL);
    AUTO_FREE char *start = strdup(path);
    if (result || !start)
        return result;
    for (size_t length = strlen(start); length > 1 && start[length - 1] == '/'; length--)
        start[length - 1] = 0;
    char *slash = strrchr(start, '/');
    if (slash)
        *slash = 0;
    AUTO_FREE char *folder = slash == start ? strdup("")
                             : slash        ? make_absolute(start)
                                            : realpath(".", NULL);
    const char *separator = folder && strcmp(folder, "/") == 0 ? "" : "/";
    return folder && asprintf(&result, "%s%s%s", folder, separator, slash ? slash + 1 : start) >= 0
               ? result
               : NULL;
}

static struct error *add_rule(struct file_selection *selection, enum rule_kind kind,
                              const char *given, const char *path)
{
    AUTO_FREE char *absolute = path ? make_absolute(path) : NULL;
    if (path && !absolute)
        return error_errno("cannot find %s", path);
    TRY(ARRAY_RESERVE(selection->rules, 1));
    selection->rules.items[selection->rules.count++] =
        (struct rule){.kind = kind, .given = given, .path = TAKE(absolute)};
    return NULL;
}

/* `source` leads to the file that the target knows as `path`. */
static struct error *add_file(struct file_selection *selection, struct modules *modules,
                              const char *given, const char *source, const char *path)
{
    TRY(add_rule(selection, RULE_PATH, given, path));
    struct rule *rule = &selection->rules.items[selection->rules.count - 1];
    struct probed_module *module;
    rule->is_file = true;
    TRY(modules_load(modules, source, rule->path, &module));
    selection->wants_libraries |= binary_is_library(module->binary);
    return selection->options->pids ? modules_enrol(modules, module) : NULL;
}

/* The path is looked up as the process `pid` sees it, if there is one, and else as we do. */
static struct error *add_given(struct file_selection *selection, struct modules *modules,
                               const char *given, pid_t pid)
{
    char source[PATH_MAX + 32];
    snprintf(source, sizeof(source), "/proc/%d/root%s", pid, given);
    struct stat status;
    if (!pid || given[0] != '/' || stat(source, &status) < 0)
        snprintf(source, sizeof(source), "%s", given);
    int problem = stat(source, &status) < 0 ? errno : 0;
    bool is_folder = !problem && S_ISDIR(status.st_mode);
    bool is_path = strchr(given, '/') || strcmp(given, ".") == 0 || strcmp(given, "..") == 0;
    if (is_path && !problem && !is_folder)
        return add_file(selection, modules, given, source, given);

    selection->wants_libraries = true;
    /* A bare name may mean a file or a folder, and neither need exist yet. */
    if (!is_path && (is_folder || problem) && !strpbrk(given, "*?["))
        TRY(add_rule(selection, RULE_PATH, NULL, given));
    if (!is_path)
        return add_rule(selection, RULE_GLOB, given, NULL);
    if (problem && strpbrk(given, "*?["))
        return error_new(
            ERROR_NOT_FOUND,
            "there is no file %s. A glob matches file names only, so leave its folder out", given);
    errno = problem;
    return problem && problem != ENOENT ? error_errno("cannot open %s", given)
                                        : add_rule(selection, RULE_PATH, given, given);
}

/* Text without a #! line is a script too: execvp() gives it to the shell. */
static bool is_script(const char *path)
{
    char start[80];
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = read(file, start, sizeof(start));
    return size >= 2 && (memcmp(start, "#!", 2) == 0 ||
                         (start[0] != ELFMAG0 && !memchr(start, 0, (size_t)size)));
}

static struct error *select_for_script(struct file_selection *selection, const char *script)
{
    AUTO_FREE char *folder = realpath(script, NULL);
    if (!folder)
        return error_errno("cannot open %s", script);
    strrchr(folder, '/')[1] = 0;
    selection->script = script;
    selection->notes_programs = true;
    TRY(add_rule(selection, RULE_PROGRAMS, NULL, folder));
    return add_rule(selection, RULE_PROGRAMS, NULL, ".");
}

struct error *selection_for_command(struct file_selection *selection, struct modules *modules,
                                    const char *program)
{
    selection->options = modules->options;
    char *const *names = modules->options->modules;
    if (names && *names) {
        for (; *names; names++)
            TRY(add_given(selection, modules, *names, 0));
        return NULL;
    }
    if (is_script(program))
        return select_for_script(selection, program);
    TRY(add_file(selection, modules, NULL, program, program));
    AUTO_FREE char *here = realpath(".", NULL);
    const char *path = selection->rules.items[0].path;
    selection->notes_programs = !here || !is_within(path, here) || is_of_system(path);
    return NULL;
}

static struct error *add_program_of(struct file_selection *selection, struct modules *modules,
                                    pid_t pid)
{
    char source[32], path[PATH_MAX] = "";
    snprintf(source, sizeof(source), "/proc/%d/exe", pid);
    if (readlink(source, path, sizeof(path) - 1) < 0)
        return error_errno("cannot find the program of process %d", pid);
    mapping_trim_path(path);
    return add_file(selection, modules, NULL, source, path);
}

struct error *selection_for_processes(struct file_selection *selection, struct modules *modules)
{
    const struct record_options *options = selection->options = modules->options;
    for (char *const *name = options->modules; name && *name; name++)
        TRY(add_given(selection, modules, *name, options->pids[0]));
    for (const pid_t *pid = options->pids; *pid && !(options->modules && *options->modules); pid++)
        TRY(error_unless_ended(add_program_of(selection, modules, *pid), *pid));
    return NULL;
}

bool selection_wants_name(struct file_selection *selection, const char *path)
{
    bool is_wanted = false;
    ARRAY_FOR(rule, selection->rules)
        if (rule->kind == RULE_GLOB && module_name_matches(path, rule->given))
            is_wanted = rule->has_matched = true;
    return is_wanted;
}

static bool leads_to(const char *path, const struct stat *file)
{
    struct stat status;
    return file && stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* dlopen() has followed a symbolic link before we hear of it. Most lie beside their files. */
static bool has_matching_link(const char *pattern, const char *path, const struct stat *status)
{
    char beside[2 * PATH_MAX];
    snprintf(beside, sizeof(beside), "%.*s%s%s", (int)(path_file_name(path) - path), path, pattern,
             strstr(pattern, ".so") ? "{,.*}" : "");
    glob_t found = {0};
    bool is_linked = false;
    if (glob(beside, GLOB_NOSORT | GLOB_BRACE, NULL, &found) == 0)
        for (size_t index = 0; index < found.gl_pathc; index++)
            is_linked |= leads_to(found.gl_pathv[index], status);
    globfree(&found);
    return is_linked;
}

static bool rule_wants(const struct rule *rule, const char *path, const struct stat *status,
                       bool is_program)
{
    if (rule->kind == RULE_GLOB)
        return module_name_matches(path, rule->given) ||
               (!is_program && has_matching_link(rule->given, path, status));
    if (rule->kind == RULE_PROGRAMS)
        return is_program && is_within(path, rule->path) && !is_of_system(path);
    if (is_within(path, rule->path) || leads_to(rule->path, status) ||
        (rule->given && leads_to(rule->given, status)))
        return true;
    /* A part of the path may have become a symbolic link since. */
    AUTO_FREE char *present = rule->is_file ? NULL : realpath(rule->path, NULL);
    return present && is_within(path, present);
}

bool selection_wants_file(struct file_selection *selection, const char *path,
                          const struct stat *status, bool is_program)
{
    bool is_wanted = false;
    ARRAY_FOR(rule, selection->rules) {
        if ((is_wanted && rule->has_matched) || !rule_wants(rule, path, status, is_program))
            continue;
        is_wanted = rule->has_matched = true;
        /* The two rules of a bare name stand for one -m. */
        if (rule->kind == RULE_PATH && !rule->given && !rule->is_file)
            rule[1].has_matched = true;
    }
    return is_wanted;
}

bool selection_is_closed(const struct file_selection *selection)
{
    ARRAY_FOR(rule, selection->rules)
        if (!rule->is_file)
            return false;
    return true;
}

struct error *selection_note_program(struct file_selection *selection, const char *path)
{
    uint32_t id;
    if (!selection->notes_programs || is_of_system(path) ||
        selection->other_programs.names.count >= PROGRAMS_KEPT)
        return NULL;
    return name_set_add(&selection->other_programs, path, &id);
}

struct error *selection_enrol_named(struct file_selection *selection, struct modules *modules)
{
    ARRAY_FOR(rule, selection->rules) {
        struct probed_module *module;
        if (rule->kind != RULE_PATH || rule->has_matched || !(rule->given || rule->is_file) ||
            error_discard(modules_load(modules, rule->path, rule->path, &module)))
            continue;
        rule->has_matched = true;
        TRY(modules_enrol(modules, module));
    }
    return NULL;
}

/* Shortens `folder`, which ends in a slash, until `path` lies below it. */
static void widen_folder(char *folder, const char *path)
{
    while (*folder && strncmp(folder, path, strlen(folder)) != 0) {
        folder[strlen(folder) - 1] = 0;
        folder[path_file_name(folder) - folder] = 0;
    }
}

/* Programs below the current folder are the project's. Others count only if there are none. */
static void suggest_programs(const struct file_selection *selection)
{
    const __auto_type names = &selection->other_programs.names;
    AUTO_FREE char *here = realpath(".", NULL);
    size_t skipped = 0;
    ARRAY_FOR(name, *names)
        if (here && here[1] && is_within(*name, here))
            skipped = strlen(here) + 1;

    AUTO_FREE struct buffer list = {0};
    char folder[PATH_MAX] = "";
    const char *first = NULL;
    unsigned count = 0;
    ARRAY_FOR(name, *names) {
        if (skipped && !is_within(*name, here))
            continue;
        const char *path = *name + skipped;
        if (!count) {
            snprintf(folder, sizeof(folder), "%.*s", (int)(path_file_name(path) - path), path);
            first = path_file_name(path);
        }
        widen_folder(folder, path);
        if (count++ < PROGRAMS_SHOWN) {
            put_bytes(&list, ", ", count > 1 ? 2 : 0);
            put_bytes(&list, path, strlen(path));
        }
    }
    char more[32] = "";
    if (count > PROGRAMS_SHOWN)
        snprintf(more, sizeof(more), " and %u more", count - PROGRAMS_SHOWN);
    if (!count || list.failed)
        return;
    /* A folder that is gone, as that of `go test` is, has another name the next time. */
    bool is_useful = !*folder || (folder[1] && access(folder, F_OK) == 0);
    observer_notice(selection->options->observer,
                    "the command ran programs that were not traced: %.*s%s. To trace them, "
                    "give %s %s%s",
                    (int)list.size, list.bytes, more, option_names(selection->options)->modules,
                    is_useful ? (*folder ? folder : "./") : first,
                    is_useful || count == 1 ? "" : " and so on, or a glob on their names");
}

void selection_advise(const struct file_selection *selection)
{
    const struct observer *observer = selection->options->observer;
    const char *option = option_names(selection->options)->modules;
    bool has_match = false;
    ARRAY_FOR(rule, selection->rules) {
        has_match |= rule->has_matched;
        if (rule->has_matched || !rule->given)
            continue;
        observer_notice(observer, "warning: no hit for %s %s: %s", option, rule->given,
                        rule->kind == RULE_GLOB         ? "no file of that name was loaded"
                        : access(rule->path, F_OK) == 0 ? "nothing there was run or loaded"
                                                        : "there is no such file or folder");
    }
    if (selection->script && !has_match && !selection->other_programs.names.count)
        observer_notice(observer,
                        "warning: no hit: the script %s ran no program from below its own folder "
                        "or the current one, apart from the system's. Name what to trace with %s",
                        selection->script, option);
    if ((!selection->script || !has_match) && !selection->options->has_fixed_modules)
        suggest_programs(selection);
}
