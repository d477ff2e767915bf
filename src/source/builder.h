/* A source coverage while modules are merged into it. Private to source/. */
#pragma once

#include "source/samples.h"

/* A copy of a function is merged as a whole, and `copy` tells whether the rest is about this one.
 */
struct open_line {
    struct coverage_line line; /* its branches are a list from `first_branch` */
    uint32_t file;
    uint32_t copy, last_branch;
    uint32_t last_module; /* that listed it */
    uint64_t copy_count;
    uint16_t copy_statements, copy_missed;
    bool ran_astray; /* it ran in code that the DWARF gives to a function of another file */
};

struct open_branch {
    struct runs ways[2];
    uint32_t next;
    /* Of the first copy, to tell whether another has the ways the other way round. */
    uint32_t target_lines[2];
    uint8_t condition;
};

struct open_function {
    struct coverage_function function;
    uint32_t file;
    bool has_code;
};

struct open_dropped_line {
    uint32_t function, number;
};

/* Code of a line that ran in a module which does not list the line. */
struct stray_code {
    uint32_t module, block;
    uint64_t count;
};

struct coverage_builder {
    struct source_coverage *coverage; /* has a file for each path, without contents so far */
    const struct recording *recording;
    const struct source_options *options;
    ARRAY(bool) is_chosen; /* for each file */
    ARRAY(struct open_line) lines;
    ARRAY(struct open_branch) branches;
    ARRAY(struct open_function) functions;
    ARRAY(struct open_dropped_line) dropped_lines;
    ARRAY(struct stray_code) strays; /* the busiest of each line */
    struct map line_of_place, stray_of_place, function_of_key;
    uint32_t copy_count;
};

/* merge.c */
MUST_CHECK struct error *builder_add_module(struct coverage_builder *builder, uint32_t module,
                                            const struct line_table *table);
MUST_CHECK struct error *builder_find_line(struct coverage_builder *builder, uint32_t file,
                                           uint32_t number, struct open_line **line);

/* finish.c: moves everything into the coverage's files, in order, and adds it up. */
MUST_CHECK struct error *builder_finish(struct coverage_builder *builder);

/* texts.c: compares the file with the disk, and takes out what its markers exclude. */
MUST_CHECK struct error *coverage_apply_text(struct coverage_builder *builder,
                                             struct coverage_file *file);
