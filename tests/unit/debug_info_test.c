/* Demangling, source paths and source lines. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/name_set.h"
#include "binary/demangle.h"
#include "binary/source.h"
#include "unit.h"

static bool demangles_to(const char *symbol, const char *expected)
{
    AUTO_FREE char *name = demangle(symbol);
    return strcmp(name ?: "(none)", expected) == 0;
}

TEST(demangle_knows_cpp_and_both_rust_schemes)
{
    CHECK(demangles_to("_ZN5shape4areaEi", "shape::area(int)"));
    CHECK(demangles_to("_Z5twiceIiET_RKS0_", "twice<int>(int const&)"));
    CHECK(demangles_to("_ZdlPv@plt", "operator delete(void*)@plt"));
    CHECK(demangles_to("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"));
    CHECK(demangles_to("_RNvCs1234_7mycrate3foo", "mycrate::foo"));
    CHECK(demangles_to("main", "(none)"));
    CHECK(demangles_to("_Zebra", "(none)"));
    CHECK(demangles_to("", "(none)"));
}

/* Each substitution doubles the name, so that 300 bytes stand for terabytes. */
TEST(demangle_gives_up_on_a_name_that_explodes)
{
    char symbol[512] = "_Z1f1AIiiE";
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        sprintf(symbol + strlen(symbol), "S_IS%c_S%c_E", *digit, *digit);
    CHECK(demangles_to(symbol, "(none)"));
}

TEST(symbols_match_in_all_their_forms)
{
    CHECK(symbol_matches("_ZN5shape*", "_ZN5shape4areaEi"));
    CHECK(symbol_matches("shape::area", "_ZN5shape4areaEi"));
    CHECK(symbol_matches("shape::*(int)", "_ZN5shape4areaEi"));
    CHECK(symbol_matches("list::operator[]", "_ZN4listixEi"));
    CHECK(!symbol_matches("area", "_ZN5shape4areaEi"));
    CHECK(!symbol_matches("mai", "main"));
}

static bool maps_to(const char *rule, const char *path, const char *expected)
{
    AUTO_FREE source_map map = {0};
    AUTO_FREE char *mapped = NULL;
    CHECK_OK(source_map_add(&map, rule));
    CHECK_OK(source_map_apply(&map, path, &mapped));
    return strcmp(mapped, expected) == 0;
}

TEST(source_map_replaces_whole_folders)
{
    CHECK(maps_to("/build=/home/me", "/build/a.c", "/home/me/a.c"));
    CHECK(maps_to("/build/=/home/me/", "/build/a.c", "/home/me/a.c"));
    CHECK(maps_to("/build=/home/me", "/builder/a.c", "/builder/a.c"));
    CHECK(maps_to("/build=", "/build/src/a.c", "src/a.c"));
    CHECK(maps_to("/=/sysroot", "/a.c", "/sysroot/a.c"));
    CHECK(maps_to("=/src", "elf/a.c", "/src/elf/a.c"));
    CHECK(maps_to("=/src", "/elf/a.c", "/elf/a.c"));
    CHECK_FAILS(source_map_add(&(source_map){0}, "nonsense"), "OLD=NEW");
}

TEST(source_lines_lose_their_endings_and_tabs)
{
    static const char text[] = "a\tb\r\n\nlast";
    AUTO_CLOSE int descriptor = memfd_create("source", 0);
    CHECK_OK(file_write_all(descriptor, text, strlen(text), "source"));
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", descriptor);
    CLEANUP(source_file_free) struct source_file file;
    CHECK_OK(source_file_read(NULL, path, &file));
    CHECK(strcmp(source_file_line(&file, 1), "a       b") == 0);
    CHECK(strcmp(source_file_line(&file, 2), "") == 0);
    CHECK(strcmp(source_file_line(&file, 3), "last") == 0);
    CHECK(!source_file_line(&file, 0) && !source_file_line(&file, 4));
}

TEST(name_set_numbers_names_in_order)
{
    CLEANUP(name_set_free) struct name_set set = {0};
    for (uint32_t round = 0; round < 2000; round++) {
        char name[16];
        uint32_t id;
        snprintf(name, sizeof(name), "%u", round % 1000);
        CHECK_OK(name_set_add(&set, name, &id));
        CHECK_EQUAL(id, round % 1000);
    }
}
