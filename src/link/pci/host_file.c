#include "link/pci/host_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "channel/range_lock.h"
#include "link/pci/board.h"
#include "link/pci/file_owner.h"

#define CANNOT_CLEAR "cannot clear pci:%.200s: %s. Delete it before another tenant gets it."
#define OPEN_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK)

static int open_or_create(const char *path)
{
    /* O_CREAT alone is refused for another user's file in /dev/shm, and QEMU's may be one. */
    int fd = open(path, OPEN_FLAGS);
    if (fd < 0 && errno == ENOENT)
        fd = open(path, OPEN_FLAGS | O_CREAT | O_EXCL, 0600);
    return fd < 0 && errno == EEXIST ? open(path, OPEN_FLAGS) : fd;
}

static bool explain_open_failure(struct error *error)
{
    if (errno == ELOOP)
        return fail(error, "it is a symbolic link. Name the file itself.");
    return fail(error, "%s. Name a file that this user may write, such as /dev/shm/vgpu-NAME.",
                strerror(errno));
}

static bool is_blank_or_ours(const struct host_file *file)
{
    static const uint64_t blank[BOARDS_SIZE / sizeof(uint64_t)];
    uint64_t start[COUNT_OF(blank)];
    host_file_read(file, 0, start, sizeof start);
    return start[0] == VGPU_PCI_MAGIC || !memcmp(start, blank, sizeof blank);
}

static bool check_filesystem(const struct host_file *file, const char *path,
                             const struct statfs *filesystem, struct error *error)
{
    if (filesystem->f_type == HUGETLBFS_MAGIC)
        return (uint64_t)filesystem->f_bsize <= SLICE_UNIT ||
               fail(error, "its huge pages are larger than 2 MiB. Use smaller ones, or /dev/shm.");
    if (filesystem->f_type == TMPFS_MAGIC)
        return true;
    /* In memory, other bytes are a guest's junk. On a disk they are more likely someone's data. */
    if (!is_blank_or_ours(file))
        return fail(error, "it holds other data, which would be lost. Name a file in /dev/shm.");
    log_line("vgpud",
             "pci:%s is not on tmpfs or hugetlbfs, so a real GPU cannot pin it. Use /dev/shm.",
             path);
    return true;
}

bool pci_size_check(uint64_t size, struct error *error)
{
    return (size >= SMALLEST_PCI_REGION && !(size & (size - 1))) ||
           fail(error,
                "its size is %" PRIu64 " bytes. Remove it, or give it and the VM's device a "
                "size that is a power of two, from 8M up.",
                size);
}

static bool settle_size(struct host_file *file, struct stat *status, struct error *error)
{
    /* Unlike ftruncate, this cannot shrink a file that QEMU is sizing at the same moment. */
    int cause = status->st_size ? 0 : posix_fallocate(file->fd, PCI_DEFAULT_SIZE - 1, 1);
    if (cause || fstat(file->fd, status) < 0)
        return fail(error, "cannot give it a size: %s. Make room on its filesystem.",
                    strerror(cause ? cause : errno));
    file->size = (uint64_t)status->st_size;
    return pci_size_check(file->size, error);
}

static bool reserve_memory(struct host_file *file, const char *path, const struct stat *status,
                           const struct statfs *filesystem, struct error *error)
{
    if (filesystem->f_type != HUGETLBFS_MAGIC) {
        uint64_t room = filesystem->f_bavail * filesystem->f_bsize + status->st_blocks * 512;
        if (filesystem->f_blocks && room < file->size)
            log_line("vgpud",
                     "pci:%s has room for only %" PRIu64 " MiB, and the VM will crash if it uses "
                     "more. Enlarge its filesystem.",
                     path, room / MIB);
        return true;
    }
    void *mapping = mmap(NULL, file->size, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, 0);
    if (mapping == MAP_FAILED)
        return fail(error, "cannot map it: %s. Raise vm.nr_hugepages.", strerror(errno));
    madvise(mapping, file->size, MADV_DONTFORK);
    file->huge_pages = mapping;
    return true;
}

static bool prepare(struct host_file *file, const char *path, struct error *error)
{
    struct stat status;
    struct statfs filesystem;
    if (fstat(file->fd, &status) < 0 || fstatfs(file->fd, &filesystem) < 0)
        return explain_open_failure(error);
    if (!S_ISREG(status.st_mode) || status.st_nlink != 1)
        return fail(error, "it is not a plain file with a single name. Name a new file.");
    if (flock(file->fd, LOCK_EX | LOCK_NB) < 0)
        return fail(error, "another vgpud or tenant serves it. Give each VM a file of its own.");
    if (!file_owner_check(file->fd, path, &status, error) ||
        !check_filesystem(file, path, &filesystem, error) || !settle_size(file, &status, error) ||
        !reserve_memory(file, path, &status, &filesystem, error))
        return false;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    file->notice = death_notice_arrange(file->fd, error);
    return file->notice;
}

static bool open_as_it_is(struct host_file *file, const char *path, struct error *error)
{
    *file = (struct host_file){.fd = open_or_create(path)};
    if (file->fd < 0 ? explain_open_failure(error) : prepare(file, path, error))
        return true;
    host_file_close(file);
    return fail_context(error, "cannot serve pci:%.200s", path);
}

bool host_file_open(struct host_file *file, const char *path, const char *tenant,
                    struct error *error)
{
    if (!open_as_it_is(file, path, error))
        return false;
    if (file_owner_mark(file->fd, tenant))
        return true;
    log_line("vgpud",
             "pci:%s was another tenant's, and is replaced. If its VM runs, stop and start it.",
             path);
    bool retired = host_file_retire(file, path, error);
    host_file_close(file);
    if (!retired || !open_as_it_is(file, path, error))
        return false;
    file_owner_mark(file->fd, tenant);
    return true;
}

void host_file_close(struct host_file *file)
{
    death_notice_cancel(file->notice);
    if (file->huge_pages)
        munmap(file->huge_pages, file->size);
    if (file->fd >= 0) {
        /* A child that has not yet reached exec shares the lock. */
        flock(file->fd, LOCK_UN);
        close(file->fd);
    }
    *file = (struct host_file){.fd = -1};
}

bool host_file_has_changed(const struct host_file *file, const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 &&
           (status.st_dev != file->device || status.st_ino != file->inode ||
            (uint64_t)status.st_size != file->size);
}

void host_file_read(const struct host_file *file, uint64_t offset, void *board, size_t size)
{
    ssize_t length = pread(file->fd, board, size, (off_t)offset);
    size_t done = length > 0 ? (size_t)length : 0;
    memset((uint8_t *)board + done, 0, size - done);
}

/* Whether the range's huge pages are there to be touched. */
static bool populate(const struct host_file *file, uint64_t offset, uint64_t size)
{
    return fallocate(file->fd, 0, (off_t)offset, (off_t)size) == 0;
}

bool host_file_write(const struct host_file *file, uint64_t offset, const void *board, size_t size)
{
    if (!file->huge_pages)
        return pwrite(file->fd, board, size, (off_t)offset) == (ssize_t)size;
    if (!populate(file, offset, size))
        return false;
    /* Through the kernel, as a store would crash if a worker had just cut the file short. */
    struct iovec from = {(void *)board, size}, to = {file->huge_pages + offset, size};
    ssize_t written = process_vm_writev(getpid(), &from, 1, &to, 1, 0);
    if (written >= 0 || errno == EFAULT)
        return written == (ssize_t)size;
    board_copy(file->huge_pages + offset, board, size);
    return true;
}

static bool punch(const struct host_file *file, uint64_t offset, uint64_t size)
{
    return fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                     (off_t)size) == 0;
}

bool host_file_clear(const struct host_file *file, uint64_t offset, uint64_t size)
{
    if (!punch(file, offset, size))
        return false;
    /* Huge pages are scarce, and another program could take those that were given back. */
    return !file->huge_pages || populate(file, offset, size);
}

bool host_file_retire(const struct host_file *file, const char *path, struct error *error)
{
    struct stat own, named;
    bool known = fstat(file->fd, &own) == 0;
    bool has_path = known && lstat(path, &named) == 0 && named.st_dev == own.st_dev &&
                    named.st_ino == own.st_ino;
    /* Not filled again on hugetlbfs, as it is served no more. */
    return (known && punch(file, SLICE_UNIT, own.st_size) &&
            (!has_path || file_owner_renew(file->fd, path))) ||
           fail(error, CANNOT_CLEAR, path, strerror(errno));
}

static bool is_ours_and_unserved(const struct host_file *file)
{
    uint64_t magic;
    host_file_read(file, 0, &magic, sizeof magic);
    return magic == VGPU_PCI_MAGIC && flock(file->fd, LOCK_EX | LOCK_NB) == 0;
}

bool pci_file_wipe(const char *path, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return true;
    struct host_file file = {.fd = open(path, OPEN_FLAGS)};
    bool wiped = file.fd < 0 ? fail(error, CANNOT_CLEAR, path, strerror(errno))
                             : !is_ours_and_unserved(&file) || host_file_retire(&file, path, error);
    host_file_close(&file);
    return wiped;
}

bool host_file_lend(const struct host_file *file, struct region *slice)
{
    slice->fd = range_lock_open(file->fd, WORKER_LOCKS + slice->offset, slice->size);
    return slice->fd >= 0;
}

bool host_file_is_lent(const struct host_file *file, uint64_t offset, uint64_t size)
{
    return range_is_locked(file->fd, WORKER_LOCKS + offset, size);
}
