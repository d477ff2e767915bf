/* Where a recording ends up, and who can read it. */
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "store_fixture.h"

static struct stat status_of(const char *path)
{
    struct stat status;
    CHECK(stat(path, &status) == 0);
    return status;
}

static unsigned mode_of(const char *path)
{
    return status_of(path).st_mode & ALLPERMS;
}

TEST(replaced_recording_keeps_its_permissions)
{
    AUTO(recording) recording = random_recording(MODE_COUNT, 10);
    umask(022);
    CHECK_OK(recording_save(recording, "data"));
    CHECK_EQUAL(mode_of("data"), 0644);
    static const unsigned modes[] = {0600, 0640, 0666, 0200};
    for (unsigned index = 0; index < LENGTH_OF(modes); index++) {
        CHECK(chmod("data", modes[index]) == 0);
        CHECK_OK(recording_save(recording, "data"));
        CHECK_EQUAL(mode_of("data"), modes[index]);
    }
}

/* Root gives the old file to another user. Anybody else can only check that it stays their own. */
TEST(replaced_recording_keeps_its_owner)
{
    AUTO(recording) recording = random_recording(MODE_HIT, 10);
    uid_t user = geteuid() ?: 4321;
    gid_t group = geteuid() ? getegid() : 8765;
    replace_file("data", "old", 3);
    CHECK(chown("data", user, group) == 0);
    AUTO(writer) writer = NULL;
    CHECK_OK(writer_open("data", &writer));
    CHECK_OK(writer_set_owner(writer, geteuid(), getegid()));
    CHECK_OK(writer_finish(writer, recording));
    CHECK_EQUAL(status_of("data").st_uid, user);
    CHECK_EQUAL(status_of("data").st_gid, group);
}

/* With a list, the group's bits of the mode are its mask: alone they would let the group in. */
TEST(replaced_recording_keeps_its_access_list)
{
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } list = {{POSIX_ACL_XATTR_VERSION},
              {{ACL_USER_OBJ, 6, -1U},
               {ACL_USER, 4, getuid()},
               {ACL_GROUP_OBJ, 0, -1U},
               {ACL_MASK, 4, -1U},
               {ACL_OTHER, 0, -1U}}};
    const char *name = "system.posix_acl_access";
    AUTO(recording) recording = random_recording(MODE_HIT, 10);
    replace_file("data", "old", 3);
    bool has_lists = setxattr("data", name, &list, sizeof(list), 0) == 0;
    unsigned mode = mode_of("data");
    CHECK_OK(recording_save(recording, "data"));
    char kept[sizeof(list)];
    CHECK_EQUAL(mode_of("data"), mode);
    CHECK_EQUAL(getxattr("data", name, kept, sizeof(kept)) == sizeof(kept), has_lists);
    CHECK(!has_lists || memcmp(kept, &list, sizeof(kept)) == 0);
}

TEST(growing_trace_is_as_private_as_the_file_that_it_will_replace)
{
    AUTO(recording) recording = random_recording(MODE_TRACE, 10);
    AUTO_FREE event_array events = random_events(recording, 1, 10);
    umask(0);
    replace_file("data", "old", 3);
    CHECK(chmod("data", 0640) == 0);
    AUTO(writer) writer = write_events("data", recording, &events);
    CHECK_EQUAL(mode_of("data.partial"), 0640);
    CHECK(chmod("data", 0600) == 0);
    CHECK_OK(writer_finish(writer, recording));
    CHECK_EQUAL(mode_of("data"), 0600);
}

/* Finishes the writer, which must move to `folder` and give the same bytes as `expected` has. */
static void check_move(struct writer *writer, const struct recording *recording, const char *folder,
                       const char *reason, const char *expected)
{
    const char *cause;
    CHECK_OK(writer_finish(writer, recording));
    const char *path = writer_moved_to(writer, &cause);
    CHECK(path && strstr(cause, reason) && strstr(cause, "data"));
    CHECK_EQUAL(path_file_name(path) - path, strlen(folder) + 1);
    CHECK(strncmp(path, folder, strlen(folder)) == 0);
    CHECK(files_are_equal(path, expected));
    CHECK_EQUAL(mode_of(path), 0600);
}

TEST(recording_whose_folder_is_gone_moves_to_the_current_one)
{
    AUTO(recording) recording = random_recording(MODE_COUNT, 100);
    AUTO_FREE char *here = realpath(".", NULL);
    CHECK_OK(recording_save(recording, "expected"));
    AUTO(writer) plain = NULL;
    AUTO(writer) writer = NULL;
    CHECK(mkdir("folder", 0700) == 0);
    CHECK_OK(writer_open("folder/data", &plain));
    CHECK_OK(writer_open("folder/data", &writer));
    writer_allow_moving(writer);
    CHECK(rmdir("folder") == 0);
    CHECK_FAILS(writer_finish(plain, recording), "No such file");
    check_move(writer, recording, here, "No such file", "expected");
    CHECK_EQUAL(count_files(), 2);
}

TEST(trace_moves_to_the_temporary_folder_if_the_current_one_is_gone_too)
{
    AUTO(recording) recording = random_recording(MODE_TRACE, 100);
    AUTO_FREE event_array events = random_events(recording, 2, 5000);
    save_trace("expected", recording, &events);
    AUTO_FREE char *here = realpath(".", NULL), *expected = realpath("expected", NULL);
    CHECK(setenv("TMPDIR", here, true) == 0 && mkdir("folder", 0700) == 0 && chdir("folder") == 0);
    struct writer *writer = write_events("data", recording, &events);
    writer_allow_moving(writer);
    CHECK(unlink("data.partial") == 0 && rmdir("../folder") == 0);
    check_move(writer, recording, here, "cannot write", expected);
    writer_free(writer);
    CHECK(chdir(here) == 0);
    CHECK_EQUAL(count_files(), 2);
}

TEST(recording_stays_at_its_path_if_its_folder_is_made_anew)
{
    AUTO(recording) recording = random_recording(MODE_TRACE, 100);
    AUTO_FREE event_array events = random_events(recording, 2, 5000);
    save_trace("expected", recording, &events);
    CHECK(mkdir("folder", 0700) == 0);
    AUTO(writer) writer = write_events("folder/data", recording, &events);
    writer_allow_moving(writer);
    CHECK(unlink("folder/data.partial") == 0 && rmdir("folder") == 0 && mkdir("folder", 0700) == 0);
    const char *cause;
    CHECK_OK(writer_finish(writer, recording));
    CHECK(!writer_moved_to(writer, &cause) && files_are_equal("folder/data", "expected"));
    CHECK_EQUAL(mode_of("folder/data"), mode_of("expected"));
}

/*
 * A full disk needs a mount, and so root. This file takes some bytes and then fails in the same
 * way: it has the writer's bytes so far, and cannot grow past half of a page more.
 */
static void limit_growth(const char *path)
{
    struct stat wanted = status_of(path), status;
    int descriptor = 0;
    while (fstat(descriptor, &status) < 0 || status.st_ino != wanted.st_ino ||
           status.st_dev != wanted.st_dev)
        descriptor++;
    AUTO_FREE struct buffer bytes = bytes_of(path);
    AUTO_CLOSE int limited = memfd_create("limited", MFD_ALLOW_SEALING);
    CHECK_OK(file_write_all(limited, bytes.bytes, bytes.size, path));
    CHECK(ftruncate(limited, (off_t)bytes.size + 2048) == 0);
    CHECK(fcntl(limited, F_ADD_SEALS, F_SEAL_GROW) == 0 && dup2(limited, descriptor) >= 0);
    CHECK(unlink(path) == 0);
}

TEST(trace_goes_on_elsewhere_when_a_write_fails)
{
    AUTO(recording) recording = random_recording(MODE_TRACE, 100);
    AUTO_FREE event_array events = random_events(recording, 2, 50000);
    save_trace("expected", recording, &events);
    AUTO_FREE char *here = realpath(".", NULL);
    replace_file("data", "old", 3);
    struct writer *writer;
    CHECK_OK(writer_open("data", &writer));
    writer_allow_moving(writer);
    for (uint32_t index = 0; index < events.count; index++) {
        if (index == 5000)
            limit_growth("data.partial");
        CHECK_OK(writer_add_event(writer, recording, &events.items[index]));
    }
    check_move(writer, recording, here, "not permitted", "expected");
    writer_free(writer);
    CHECK_EQUAL(status_of("data").st_size, 3);
    CHECK_EQUAL(count_files(), 3);
}
