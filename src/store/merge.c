/*
 * Joining all that recordings hold besides their blocks' results. Each rule is a union, a minimum,
 * or "kept if all agree", none of which depends on order or grouping.
 */
#include "store/merge.h"

#include <string.h>
#include <sys/param.h>

#include "base/distinct.h"
#include "base/file.h"
#include "store/merge_module.h"

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The distinct engines, in order, joined with commas. */
static struct error *merge_engines(struct recording *sum, const char *engines)
{
    AUTO_FREE struct buffer both = {0}, joined = {0};
    put_bytes(&both, sum->engine, strlen(sum->engine));
    put_bytes(&both, ",", 1);
    put_string(&both, engines);
    TRY(buffer_check(&both));
    AUTO_FREE ARRAY(char *) names = {0};
    for (char *rest = (char *)both.bytes, *name; (name = strtok_r(rest, ",", &rest));)
        TRY(ARRAY_PUSH(names, name));
    ARRAY_SORT_DISTINCT(names, compare_strings);
    ARRAY_FOR(name, names) {
        put_bytes(&joined, ",", joined.size != 0);
        put_bytes(&joined, *name, strlen(*name));
    }
    put_string(&joined, "");
    TRY(buffer_check(&joined));
    free(sum->engine);
    sum->engine = (char *)TAKE(joined.bytes);
    return NULL;
}

static bool have_same_command(const struct recording *left, const struct recording *right)
{
    if (left->command.count != right->command.count)
        return false;
    for (uint32_t index = 0; index < left->command.count; index++)
        if (strcmp(left->command.items[index], right->command.items[index]) != 0)
            return false;
    return true;
}

static struct error *start_sum(const struct recording *first, struct recording **sum)
{
    TRY(recording_new(MODE_COUNT, "", sum));
    TRY(recording_set_label(*sum, first->label));
    (*sum)->has_wait_status = first->has_wait_status;
    (*sum)->wait_status = first->wait_status;
    ARRAY_FOR(word, first->command)
        TRY(recording_add_word(*sum, *word));
    return NULL;
}

/* `index` is where the module is in the sum. */
static struct error *add_module(struct recording *sum, struct module *input, uint32_t *index)
{
    for (*index = 0; *index < sum->modules.count; (*index)++) {
        struct module *module = &sum->modules.items[*index];
        if (identity_compare(&module->identity, &input->identity) != 0)
            continue;
        if (strcmp(input->path, module->path) < 0) {
            free(module->path);
            module->path = TAKE(input->path);
        }
        return module_merge(module, input);
    }
    TRY(ARRAY_PUSH(sum->modules, *input));
    *input = (struct module){0};
    return NULL;
}

static int compare_crash_sites(const void *left_item, const void *right_item)
{
    const struct crash *left = left_item, *right = right_item;
    return COMPARE(left->module, right->module)
               ?: COMPARE(left->address, right->address)
               ?: COMPARE(left->signal, right->signal);
}

static int compare_crashes(const void *left, const void *right)
{
    return compare_crash_sites(left, right)
               ?: COMPARE(((const struct crash *)left)->process,
                          ((const struct crash *)right)->process);
}

/* Keeps one crash for each place and signal, so that their number does not grow with the runs. */
static void settle_crashes(struct recording *sum)
{
    ARRAY_SORT(sum->crashes, compare_crashes);
    uint32_t kept = 0;
    ARRAY_FOR(crash, sum->crashes)
        if (!kept || compare_crash_sites(crash, &sum->crashes.items[kept - 1]) != 0)
            sum->crashes.items[kept++] = *crash;
    sum->crashes.count = kept;
}

static struct error *add_modules_and_crashes(struct recording *sum, struct recording *input)
{
    AUTO_FREE uint32_t *index_of = NULL;
    TRY(ALLOCATE(index_of, input->modules.count));
    for (uint32_t module = 0; module < input->modules.count; module++)
        TRY(add_module(sum, &input->modules.items[module], &index_of[module]));
    ARRAY_FOR(crash, input->crashes) {
        struct crash moved = {crash->process, crash->signal, NO_ID, 0};
        if (crash->module != NO_ID) {
            moved.module = index_of[crash->module];
            moved.address = crash->address;
        }
        TRY(ARRAY_PUSH(sum->crashes, moved));
    }
    settle_crashes(sum);
    return NULL;
}

struct error *merge_add(struct recording **sum, struct recording *input)
{
    if (!*sum)
        TRY(start_sum(input, sum));
    struct recording *total = *sum;
    total->mode = MIN(total->mode, input->mode);
    TRY(merge_engines(total, input->engine));
    if (!have_same_command(total, input))
        TRY(recording_set_command(total, (char *const[]){NULL}));
    if (strcmp(total->label ?: "", input->label ?: "") != 0)
        TRY(recording_set_label(total, NULL));
    ARRAY_FOR(text, input->texts)
        TRY(source_texts_add(&total->texts, text));
    if (!input->has_wait_status || input->wait_status != total->wait_status)
        total->has_wait_status = false;
    ARRAY_FOR(gap, input->gaps)
        TRY(recording_add_gap(total, "%s", gap->description));
    return add_modules_and_crashes(total, input);
}

/* By file name first, which brings the builds of one program together. */
static int compare_modules(const void *left_item, const void *right_item)
{
    const struct module *left = left_item, *right = right_item;
    return strcmp(path_file_name(left->path), path_file_name(right->path))
               ?: identity_compare(&left->identity, &right->identity);
}

static struct error *sort_modules(struct recording *sum)
{
    AUTO_FREE ARRAY(struct module) before = {0};
    ARRAY_FOR(module, sum->modules)
        TRY(ARRAY_PUSH(before, *module));
    ARRAY_SORT(sum->modules, compare_modules);
    ARRAY_FOR(crash, sum->crashes) {
        if (crash->module >= before.count)
            continue;
        const struct module *found = bsearch(&before.items[crash->module], sum->modules.items,
                                             sum->modules.count, sizeof(*found), compare_modules);
        crash->module = found - sum->modules.items;
    }
    settle_crashes(sum);
    return NULL;
}

static bool share_build_id(const struct module *left, const struct module *right)
{
    return left->identity.build_id_size &&
           left->identity.build_id_size == right->identity.build_id_size &&
           memcmp(left->identity.build_id, right->identity.build_id, BUILD_ID_MAX_SIZE) == 0;
}

static void tell_of_builds(const struct recording *sum, const struct observer *observer)
{
    const struct module *modules = sum->modules.items;
    for (uint32_t first = 0, end; first < sum->modules.count; first = end) {
        const char *name = path_file_name(modules[first].path);
        end = first + 1;
        while (end < sum->modules.count && strcmp(path_file_name(modules[end].path), name) == 0)
            end++;
        if (end - first > 1)
            observer_notice(observer,
                            "%u different builds of %s stay apart. 'ucov diff' compares builds",
                            end - first, name);
        for (uint32_t other = end; other < sum->modules.count; other++)
            if (share_build_id(&modules[first], &modules[other]))
                observer_notice(observer,
                                "%s and %s have one build id but different code, and "
                                "stay apart",
                                modules[first].path, modules[other].path);
    }
}

struct error *merge_finish(struct recording *sum, const struct observer *observer)
{
    ARRAY_FOR(module, sum->modules)
        module_settle(module, sum->mode);
    /* A gap has no field but its description, so it sorts as a string does. */
    ARRAY_SORT(sum->gaps, compare_strings);
    TRY(sort_modules(sum));
    tell_of_builds(sum, observer);
    return NULL;
}
