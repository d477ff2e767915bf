/* Limits that no file small enough for a test reaches. tests/e2e/test_limits.py has the others. */
#include "base/file.h"
#include "cfg/analyse.h"
#include "unit.h"

TEST(more_than_2_gib_of_code_is_refused_before_allocating)
{
    char path[] = "giant";
    uint8_t first_byte = 0;
    struct segment code = {
        .file_size = 1ULL << 31, .memory_size = 1ULL << 31, .is_executable = true};
    struct binary binary = {
        .path = path, .bytes = &first_byte, .size = code.file_size, .segments = {&code, 1, 1}};
    struct graph *graph;
    CHECK_FAILS(analyse_binary(&binary, NULL, &graph), "giant has more than 2 GiB of code");
}

TEST(a_stream_is_refused_once_it_passes_the_limit)
{
    AUTO_FREE struct buffer contents = {0};
    CHECK_FAILS(file_read_at_most("/dev/zero", 1 << 20, &contents), "larger than 1 MiB");
    CHECK(contents.capacity < 4 << 20);
}

TEST(an_array_cannot_outgrow_its_ids)
{
    id_array ids = {0};
    CHECK_FAILS(ARRAY_RESERVE(ids, NO_ID), "items in one table");
    CHECK(!ids.items);
}
