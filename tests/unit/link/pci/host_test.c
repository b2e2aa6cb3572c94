/* The host's file, and the host against a guest that writes its board by hand. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "link/pci/host_file.h"
#include "rig.h"
#include "testing.h"

static struct host_board host_board(void)
{
    struct host_board board;
    assert_int_equal(pread(rig.fd, &board, sizeof board, HOST_BOARD_OFFSET), sizeof board);
    assert_true(board_is_whole(&board, sizeof board));
    return board;
}

static struct lock_space locks;

static void post(unsigned slice, uint64_t epoch, uint64_t wish)
{
    struct slice_board board = {.epoch = epoch, .beat = clock_now(), .wish = wish, .locks = locks};
    board_seal(&board, sizeof board);
    off_t offset = SLICE_BOARDS_OFFSET + slice * sizeof board;
    assert_int_equal(pwrite(rig.fd, &board, sizeof board, offset), sizeof board);
    pci_host_tick(rig.host);
}

static void wish_for_first_slice(uint64_t wish)
{
    post(0, host_board().epoch, wish);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status;
}

static void assert_refused(const char *path, const char *cause)
{
    struct error error;
    assert_null(rig_open(path, &error));
    assert_mentions(error.text, path);
    assert_mentions(error.text, cause);
}

static void a_new_file_is_private_and_outlasts_the_host(void **state)
{
    (void)state;
    pci_host_close(rig.host);
    rig.host = NULL;
    assert_int_equal(status_of(rig.path).st_size, 256 * MIB);
    assert_int_equal(status_of(rig.path).st_mode & 0777, 0600);
    assert_int_equal(host_board().epoch, 0);
}

static void a_file_from_qemu_keeps_its_size_and_becomes_private(void **state)
{
    (void)state;
    static const uint64_t sizes[][2] = {{0, 256 * MIB}, {32 * MIB, 32 * MIB}, {GIB, GIB}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        unlink(rig.path);
        create_file(rig.path, sizes[i][0], "");
        chmod(rig.path, 0664);
        rig_restart_host();
        assert_int_equal(status_of(rig.path).st_size, sizes[i][1]);
        assert_int_equal(status_of(rig.path).st_mode & 0777, 0660);
    }
}

static void unsuitable_files_are_refused_untouched(void **state)
{
    (void)state;
    char other[128];
    snprintf(other, sizeof other, "%s/other", rig.folder);
    create_file(rig.path, MIB, "");
    assert_refused(rig.path, "its size is 1048576 bytes");
    create_file(rig.path, 24 * MIB, "");
    assert_refused(rig.path, "a power of two");
    create_file(rig.path, 0, "");
    assert_int_equal(symlink(rig.path, other), 0);
    assert_refused(other, "symbolic link");
    assert_int_equal(unlink(other) | link(rig.path, other), 0);
    assert_refused(other, "single name");
    assert_int_equal(unlink(other) | mkfifo(other, 0600), 0);
    assert_refused(other, "plain file");
    assert_int_equal(status_of(rig.path).st_size, 0);
}

static void a_file_that_all_may_write_is_refused(void **state)
{
    (void)state;
    create_file(rig.path, 8 * MIB, "");
    chmod(rig.path, 0666);
    assert_refused(rig.path, "every user of this host may write it");
}

static void the_old_vm_does_not_map_a_file_that_has_changed_tenants(void **state)
{
    (void)state;
    chmod(rig.path, 0660);
    set_word_at(rig.fd, 200 * MIB, 1);
    pci_host_wipe(rig.host);
    rig_restart_host();
    assert_int_equal(word_at(rig.fd, 200 * MIB), 0);
    assert_int_equal(host_board().epoch, 0);
    assert_int_equal(status_of(rig.path).st_size, 256 * MIB);
    assert_int_equal(status_of(rig.path).st_mode & 0777, 0660);
}

static void lend(unsigned unit, uint32_t borrower)
{
    set_word_at(rig.fd, unit * 2 * MIB, 1);
    set_word_at(rig.fd, LOAN_TABLE_OFFSET + unit * sizeof(struct loan), borrower);
}

static void assert_is_free_and_clear(unsigned unit, bool expected)
{
    assert_int_equal(!word_at(rig.fd, unit * 2 * MIB), expected);
    assert_int_equal(!word_at(rig.fd, LOAN_TABLE_OFFSET + unit * sizeof(struct loan)), expected);
}

static void loans_are_cleared_with_their_slice_and_so_are_those_of_no_slice(void **state)
{
    (void)state;
    wish_for_first_slice(50);
    lend(70, loan_borrower(2 * MIB));
    lend(71, loan_borrower(10 * MIB));
    lend(72, 12345);
    lend(5, loan_borrower(2 * MIB));
    wish_for_first_slice(WISH_KEEP);
    rig_reap(0);
    assert_is_free_and_clear(70, false);
    wish_for_first_slice(WISH_CLEAR);
    assert_is_free_and_clear(70, true);
    assert_is_free_and_clear(71, false);
    assert_is_free_and_clear(72, true);
    /* That is another slice, and no part of the heap. */
    assert_is_free_and_clear(5, false);
}

static void a_new_host_clears_the_free_heap(void **state)
{
    (void)state;
    lend(70, 0);
    rig_restart_host();
    assert_is_free_and_clear(70, true);
}

static void a_slice_stays_with_its_first_agent_until_the_next_boot(void **state)
{
    (void)state;
    locks = (struct lock_space){.boot = 1, .file = 1};
    wish_for_first_slice(50);
    locks.file = 2;
    wish_for_first_slice(51);
    wish_for_first_slice(WISH_CLEAR);
    assert_int_equal(host_board().states[0], WORKER_RUNNING);
    locks.boot = 2;
    wish_for_first_slice(WISH_CLEAR);
    assert_int_not_equal(host_board().states[0], WORKER_RUNNING);
}

static void a_second_host_is_refused(void **state)
{
    (void)state;
    uint64_t epoch = host_board().epoch;
    assert_refused(rig.path, "another vgpud");
    assert_int_equal(host_board().epoch, epoch);
}

static void a_replaced_file_is_served_afresh(void **state)
{
    (void)state;
    close(rig.fd);
    unlink(rig.path);
    create_file(rig.path, 16 * MIB, "");
    rig.fd = open(rig.path, O_RDWR);
    usleep(1050 * 1000);
    pci_host_tick(rig.host);
    assert_int_equal(host_board().slice_count, 3);
}

static void a_ticket_starts_one_worker_on_a_cleared_slice(void **state)
{
    (void)state;
    set_word_at(rig.fd, 10 * MIB - 8, 1);
    set_word_at(rig.fd, 10 * MIB, 2);
    wish_for_first_slice(50);
    assert_int_equal(host_board().states[0], WORKER_RUNNING);
    assert_int_equal(rig.last_slice.offset, 2 * MIB);
    assert_int_equal(rig.last_slice.size, 8 * MIB);
    assert_int_equal(word_at(rig.fd, 10 * MIB - 8), 0);
    assert_int_equal(word_at(rig.fd, 10 * MIB), 2);

    kill(rig.workers[0], SIGKILL);
    rig_reap(0);
    wish_for_first_slice(50);
    assert_int_equal(host_board().states[0], WORKER_NONE);
    assert_int_equal(rig.starts, 1);
}

static void a_slice_waits_for_its_old_worker_which_is_killed_if_need_be(void **state)
{
    (void)state;
    rig.stubborn = true;
    wish_for_first_slice(50);
    set_word_at(rig.fd, 2 * MIB, 1);
    wish_for_first_slice(WISH_CLEAR);
    wish_for_first_slice(51);
    assert_int_equal(rig.starts, 1);
    assert_int_equal(word_at(rig.fd, 2 * MIB), 1);
    int status = rig_reap(0);
    assert_int_equal(WTERMSIG(status), SIGKILL);
    assert_int_equal(rig.starts, 2);
    assert_int_equal(word_at(rig.fd, 2 * MIB), 0);
}

static void a_new_host_waits_for_an_old_hosts_worker(void **state)
{
    (void)state;
    rig.stubborn = true;
    wish_for_first_slice(50);
    rig_restart_host();
    wish_for_first_slice(51);
    assert_int_equal(rig.starts, 1);
    kill(rig.workers[0], SIGKILL);
    rig_reap(0);
    assert_int_equal(rig.starts, 2);
}

static void wishes_of_another_epoch_or_for_no_slice_are_ignored(void **state)
{
    (void)state;
    post(0, host_board().epoch + 1, 50);
    post(15, host_board().epoch, 50);
    assert_int_equal(rig.starts, 0);
}

static void a_forged_header_is_repaired_and_ends_the_workers(void **state)
{
    (void)state;
    wish_for_first_slice(50);
    struct host_board forged = host_board();
    forged.slice_size = GIB;
    board_seal(&forged, sizeof forged);
    assert_int_equal(pwrite(rig.fd, &forged, sizeof forged, HOST_BOARD_OFFSET), sizeof forged);
    rig_reap(0);
    assert_int_not_equal(host_board().epoch, forged.epoch);
    wish_for_first_slice(51);
    assert_int_equal(rig.starts, 2);
    assert_int_equal(rig.last_slice.size, 8 * MIB);
}

static void a_file_that_is_cut_short_does_not_kill_the_host(void **state)
{
    (void)state;
    assert_int_equal(ftruncate(rig.fd, 0), 0);
    pci_host_tick(rig.host);
    assert_int_equal(host_board().magic, VGPU_PCI_MAGIC);
}

/* As QEMU does, it maps the file and keeps no descriptor in particular. It comes back paused. */
static pid_t start_vm(void)
{
    pid_t vm = fork();
    if (vm == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        const volatile uint64_t *region = mmap(NULL, 8 * MIB, PROT_READ, MAP_SHARED, rig.fd, 0);
        if (*region == VGPU_PCI_MAGIC)
            raise(SIGSTOP);
        _exit(1);
    }
    int status;
    assert_int_equal(waitpid(vm, &status, WUNTRACED), vm);
    assert_true(WIFSTOPPED(status));
    return vm;
}

static void kill_vm(pid_t vm)
{
    kill(vm, SIGKILL);
    waitpid(vm, NULL, 0);
}

/* Counted in ticks, of which an idle vgpud has twenty in a second. */
static bool worker_outlasts(unsigned ticks)
{
    for (unsigned i = 0; i < ticks && host_board().states[0] == WORKER_RUNNING; i++) {
        usleep(50 * 1000);
        pci_host_tick(rig.host);
    }
    return host_board().states[0] == WORKER_RUNNING;
}

static void a_killed_vm_loses_its_workers_at_once_and_a_paused_one_does_not(void **state)
{
    (void)state;
    pid_t vm = start_vm();
    wish_for_first_slice(50);
    kill_vm(start_vm());
    assert_true(worker_outlasts(6));
    wish_for_first_slice(50);
    kill_vm(vm);
    assert_false(worker_outlasts(6));
    assert_int_equal(rig_reap(0), 0);

    vm = start_vm();
    wish_for_first_slice(51);
    assert_true(worker_outlasts(6));
    kill_vm(vm);
}

static void a_vm_whose_page_was_evicted_keeps_its_workers(void **state)
{
    (void)state;
    pid_t vm = start_vm();
    wish_for_first_slice(50);
    /* Like swapping, this unmaps the page everywhere and keeps its bytes. */
    struct host_board board = host_board();
    assert_int_equal(fallocate(rig.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4 * KIB), 0);
    assert_int_equal(pwrite(rig.fd, &board, sizeof board, HOST_BOARD_OFFSET), sizeof board);
    assert_true(worker_outlasts(6));
    kill_vm(vm);
}

static void a_flood_of_tickets_is_throttled(void **state)
{
    (void)state;
    rig.refusal = "no";
    uint64_t start = clock_now();
    for (uint64_t ticket = FIRST_TICKET; ticket < 1000; ticket++)
        wish_for_first_slice(ticket);
    assert_in_range(rig.starts, 64, 65 + (clock_now() - start) / (100 * MILLISECOND));
}

/* The mapping is of another file, as if this one had been cut short just after its allocation. */
static void a_mapping_that_is_cut_short_fails_the_write(void **state)
{
    (void)state;
    int mapped = memfd_create("mapped", 0);
    assert_int_equal(ftruncate(mapped, KIB), 0);
    struct host_file file = {.fd = memfd_create("allocated", 0),
                             .size = KIB,
                             .huge_pages =
                                 mmap(NULL, KIB, PROT_READ | PROT_WRITE, MAP_SHARED, mapped, 0)};
    assert_true(host_file_write(&file, 8, "a board", 8));
    assert_string_equal((const char *)file.huge_pages + 8, "a board");
    assert_int_equal(ftruncate(mapped, 0), 0);
    assert_false(host_file_write(&file, 8, "a board", 8));
    host_file_close(&file);
    close(mapped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(a_new_file_is_private_and_outlasts_the_host),
        FOLDER_TEST(a_file_from_qemu_keeps_its_size_and_becomes_private),
        FOLDER_TEST(unsuitable_files_are_refused_untouched),
        FOLDER_TEST(a_file_that_all_may_write_is_refused),
        HOST_TEST(the_old_vm_does_not_map_a_file_that_has_changed_tenants),
        HOST_TEST(loans_are_cleared_with_their_slice_and_so_are_those_of_no_slice),
        HOST_TEST(a_new_host_clears_the_free_heap),
        HOST_TEST(a_slice_stays_with_its_first_agent_until_the_next_boot),
        HOST_TEST(a_second_host_is_refused),
        HOST_TEST(a_replaced_file_is_served_afresh),
        HOST_TEST(a_ticket_starts_one_worker_on_a_cleared_slice),
        HOST_TEST(a_slice_waits_for_its_old_worker_which_is_killed_if_need_be),
        HOST_TEST(a_new_host_waits_for_an_old_hosts_worker),
        HOST_TEST(wishes_of_another_epoch_or_for_no_slice_are_ignored),
        HOST_TEST(a_forged_header_is_repaired_and_ends_the_workers),
        HOST_TEST(a_file_that_is_cut_short_does_not_kill_the_host),
        cmocka_unit_test(a_mapping_that_is_cut_short_fails_the_write),
        HOST_TEST(a_killed_vm_loses_its_workers_at_once_and_a_paused_one_does_not),
        HOST_TEST(a_vm_whose_page_was_evicted_keeps_its_workers),
        HOST_TEST(a_flood_of_tickets_is_throttled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
