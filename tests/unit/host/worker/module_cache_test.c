/* The guest's digests against the worker's cache, on a small disk of the test's own. */
#include "host/worker/cuda/modules/module_cache.h"

#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest/cuda/modules/digest.h"
#include "testing.h"

static char folder[] = "/tmp/vgpu-cache-XXXXXX";
static bool has_own_disk;
static uint8_t bytes[4 * MIB];
static int log_file, real_stderr;

struct image {
    uint8_t digest[DIGEST_SIZE];
    const uint8_t *bytes;
    size_t size;
};

static struct image image_at(size_t offset, size_t size)
{
    struct image image = {.bytes = bytes + offset, .size = size};
    size_t head = min_u64(size, offset % 17);
    digest_of(image.bytes, head, image.bytes + head, size - head, image.digest);
    return image;
}

static void store(struct image image)
{
    dup2(log_file, STDERR_FILENO);
    module_cache_write(image.digest, image.bytes, image.size);
    dup2(real_stderr, STDERR_FILENO);
}

static enum recall_outcome recall(struct image image)
{
    struct buffer found = {0};
    dup2(log_file, STDERR_FILENO);
    enum recall_outcome outcome = module_cache_read(image.digest, &found);
    dup2(real_stderr, STDERR_FILENO);
    assert_int_equal(found.size, outcome == RECALL_HIT ? image.size : 0);
    assert_memory_equal(found.data, image.bytes, found.size);
    buffer_free(&found);
    return outcome;
}

/* Since the last look. "" stands for nothing at all. */
static void assert_logged(const char *part)
{
    char text[2048] = "";
    ssize_t length = pread(log_file, text, sizeof text - 1, 0);
    if (*part ? !strstr(text, part) : length)
        assert_string_equal(text, part);
    assert_int_equal(ftruncate(log_file, 0) | lseek(log_file, 0, SEEK_SET), 0);
}

static glob_t list_files(void)
{
    char pattern[64];
    glob_t files = {0};
    snprintf(pattern, sizeof pattern, "%s/modules/{*,.[!.]*}", folder);
    glob(pattern, GLOB_BRACE, NULL, &files);
    return files;
}

static size_t remove_files(void)
{
    glob_t files = list_files();
    size_t count = files.gl_pathc;
    for (size_t i = 0; i < count; i++)
        unlink(files.gl_pathv[i]);
    globfree(&files);
    return count;
}

static int start_afresh(void **state)
{
    (void)state;
    remove_files();
    return unsetenv("VGPU_DISABLE") | unsetenv("VGPU_MODULE_CACHE_MIB") |
           setenv("VGPU_WORKER_FOLDER", folder, 1);
}

static void both_sides_agree_on_digests_at_every_length(void **state)
{
    (void)state;
    for (size_t size = 1; size < 400; size++) {
        struct image image = image_at(size, size);
        assert_int_equal(recall(image), RECALL_MISS);
        store(image);
        assert_int_equal(recall(image), RECALL_HIT);
    }
    assert_logged("");
}

static void an_image_is_not_kept_under_another_digest(void **state)
{
    (void)state;
    struct image forged = image_at(0, KIB);
    forged.bytes++;
    store(forged);
    assert_logged("not the one that the guest named");
    assert_int_equal(remove_files(), 0);
}

static void a_corrupt_entry_is_reported_and_replaced(void **state)
{
    (void)state;
    struct image image = image_at(0, 100 * KIB);
    for (int cut = 0; cut < 2; cut++) {
        store(image);
        glob_t files = list_files();
        int fd = open(files.gl_pathv[0], O_WRONLY);
        assert_true(cut ? ftruncate(fd, KIB) == 0 : pwrite(fd, "junk", 4, KIB) == 4);
        close(fd);
        globfree(&files);
        assert_int_equal(recall(image), RECALL_MISS);
        assert_logged("is corrupt");
    }
    store(image);
    assert_int_equal(recall(image), RECALL_HIT);
}

static void the_least_recently_used_makes_room(void **state)
{
    (void)state;
    setenv("VGPU_MODULE_CACHE_MIB", "1", 1);
    struct image first = image_at(1, 400 * KIB), second = image_at(2, 400 * KIB),
                 third = image_at(3, 400 * KIB);
    store(first);
    store(second);
    usleep(30 * 1000); /* files' times are coarse */
    assert_int_equal(recall(first), RECALL_HIT);
    store(third);
    store(image_at(4, MIB + 1));
    assert_int_equal(recall(first), RECALL_HIT);
    assert_int_equal(recall(third), RECALL_HIT);
    assert_int_equal(remove_files(), 2);
    assert_logged("");
}

static void it_can_be_switched_off(void **state)
{
    (void)state;
    struct image image = image_at(0, KIB);
    const char *settings[][2] = {{"VGPU_DISABLE", "module-cache"},
                                 {"VGPU_MODULE_CACHE_MIB", "0"},
                                 {"VGPU_WORKER_FOLDER", ""}};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        start_afresh(NULL);
        setenv(settings[i][0], settings[i][1], 1);
        store(image);
        assert_int_equal(recall(image), RECALL_NO_CACHE);
        assert_int_equal(remove_files(), 0);
    }
}

static void a_full_disk_is_reported_and_loses_nothing(void **state)
{
    (void)state;
    if (!has_own_disk)
        skip();
    struct image kept = image_at(0, MIB);
    store(kept);
    store(image_at(1, 3 * MIB));
    assert_logged("No space left on device");
    assert_int_equal(recall(kept), RECALL_HIT);
    assert_int_equal(remove_files(), 1);
}

static void a_read_only_folder_is_reported_and_still_read(void **state)
{
    (void)state;
    if (!has_own_disk)
        skip();
    struct image kept = image_at(0, KIB);
    store(kept);
    assert_int_equal(mount(NULL, folder, NULL, MS_REMOUNT | MS_RDONLY, NULL), 0);
    store(image_at(1, KIB));
    assert_logged("Read-only file system");
    assert_int_equal(recall(kept), RECALL_HIT);
    assert_int_equal(mount(NULL, folder, NULL, MS_REMOUNT, NULL), 0);
}

static bool write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY);
    bool written = fd >= 0 && write(fd, text, strlen(text)) > 0;
    close(fd);
    return written;
}

static bool mount_own_disk(void)
{
    char users[32], groups[32];
    snprintf(users, sizeof users, "0 %u 1", getuid());
    snprintf(groups, sizeof groups, "0 %u 1", getgid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/uid_map", users) &&
           write_setting("/proc/self/gid_map", groups) &&
           mount("cache", folder, "tmpfs", 0, "size=3m") == 0;
}

int main(void)
{
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i * i >> 7 ^ i);
    log_file = memfd_create("log", 0);
    real_stderr = dup(STDERR_FILENO);
    if (!mkdtemp(folder))
        return 1;
    has_own_disk = mount_own_disk();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(both_sides_agree_on_digests_at_every_length, start_afresh),
        cmocka_unit_test_setup(an_image_is_not_kept_under_another_digest, start_afresh),
        cmocka_unit_test_setup(a_corrupt_entry_is_reported_and_replaced, start_afresh),
        cmocka_unit_test_setup(the_least_recently_used_makes_room, start_afresh),
        cmocka_unit_test_setup(it_can_be_switched_off, start_afresh),
        cmocka_unit_test_setup(a_full_disk_is_reported_and_loses_nothing, start_afresh),
        cmocka_unit_test_setup(a_read_only_folder_is_reported_and_still_read, start_afresh),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    char modules[64];
    snprintf(modules, sizeof modules, "%s/modules", folder);
    remove_files();
    rmdir(modules);
    if (has_own_disk)
        umount(folder);
    rmdir(folder);
    return failures;
}
