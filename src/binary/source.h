/* The source files that DWARF names: where they are now, and their lines. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

/* The values of --map-source, each OLD=NEW. AUTO_FREE works on one. */
typedef ARRAY(const char *) source_map;

/* Checks the form of `rule`, which must outlive the map. */
MUST_CHECK struct error *source_map_add(source_map *map, const char *rule);

/*
 * Replaces the leading folders OLD by NEW, by the first rule that fits. An empty NEW makes the path
 * relative, and an empty OLD fits every relative path. `map` may be NULL. The caller frees
 * `result`.
 */
MUST_CHECK struct error *source_map_apply(const source_map *map, const char *path, char **result);

/* Gives a file one name: without ".", ".." and doubled slashes. The caller frees `result`. */
MUST_CHECK struct error *source_path_simplify(const char *path, char **result);

/* Returns false if `path` is not a readable, regular text file. The caller frees `contents`. */
bool source_bytes_read(const char *path, struct buffer *contents);

struct source_file {
    struct buffer text;
    id_array line_starts;
};

/* Gives an empty file if `path` is not a readable, regular text file. */
MUST_CHECK struct error *source_file_read(const source_map *map, const char *path,
                                          struct source_file *file);

/* Lines count from 1, and come without their ending and with tabs expanded. NULL past the last. */
const char *source_file_line(const struct source_file *file, uint32_t line);

void source_file_free(struct source_file *file);
