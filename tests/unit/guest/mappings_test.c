#include "guest/cuda/registered/process_mappings.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "testing.h"

static void a_mapping_is_found_by_a_query_and_in_the_list(void **state)
{
    (void)state;
    const uint64_t page = 4 * KIB;
    int fd = memfd_create("a name: with spaces", 0);
    struct stat file;
    assert_int_equal(fstat(fd, &file), 0);
    char *pages = mmap(NULL, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_equal(mmap(pages + 2 * page, page, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0),
                     pages + 2 * page);
    uint64_t start = (uintptr_t)pages;
    for (int is_listed = 0; is_listed < 2; is_listed++) {
        struct mappings mappings = {.is_listed = is_listed};
        struct mapping found;
        munmap(pages + page, page);
        assert_true(mappings_next(&mappings, start + page - 1, &found));
        assert_int_equal(found.end, start + page);
        assert_int_equal(found.protection, PROT_READ | PROT_WRITE);
        assert_false(found.is_shared);
        assert_true(mappings_next(&mappings, start + page, &found));
        assert_int_equal(found.start, start + 2 * page);
        assert_int_equal(found.protection, PROT_READ);
        assert_true(found.is_shared);
        assert_int_equal(found.inode, file.st_ino);
        assert_false(mappings_next(&mappings, UINT64_MAX, &found));
        assert_true(mappings_close(&mappings, &(struct error){""}));
    }
    munmap(pages, 4 * page);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mapping_is_found_by_a_query_and_in_the_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
