#include "host/worker/cuda/modules/module_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/settings.h"
#include "base/switches.h"

#define DEFAULT_LIMIT (256 * MIB)
/* Written under the folder's lock, so one name will do, and a crash leaves only one behind. */
#define UNFINISHED ".unfinished"

enum {
    NAME_SIZE = 2 * DIGEST_SIZE + 1,
    MOST_COMPLAINTS = 8,
};

struct entry {
    uint64_t used_at, size;
    char name[NAME_MAX + 1];
};

/* A guest can cause these as often as it likes, and vgpud shares the log. */
PRINTF_LIKE(1) static void complain(const char *format, ...)
{
    static _Atomic uint64_t complaints;
    if (complaints++ >= MOST_COMPLAINTS)
        return;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log_line("vgpud", "%s", line);
}

static uint64_t size_limit(void)
{
    uint64_t mebibytes = DEFAULT_LIMIT / MIB;
    struct error error;
    if (!settings_for_module_cache(&mebibytes, &error))
        complain("%s Until then it is ignored.", error.text);
    return mebibytes * MIB;
}

static bool find_folder(char path[PATH_MAX])
{
    const char *tenants = getenv("VGPU_WORKER_FOLDER");
    return tenants && *tenants && !shortcut_disabled_here(SHORTCUT_MODULE_CACHE) &&
           snprintf(path, PATH_MAX, "%s/modules", tenants) < PATH_MAX;
}

static void name_entry(const uint8_t digest[DIGEST_SIZE], char name[NAME_SIZE])
{
    for (size_t i = 0; i < DIGEST_SIZE; i++)
        snprintf(name + 2 * i, 3, "%02x", digest[i]);
}

static bool has_digest(const void *image, uint64_t size, const uint8_t digest[DIGEST_SIZE])
{
    uint8_t found[EVP_MAX_MD_SIZE];
    return EVP_Digest(image, size, found, NULL, EVP_blake2b512(), NULL) &&
           !memcmp(found, digest, DIGEST_SIZE);
}

static bool read_whole(int fd, struct buffer *image)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > LARGEST_IMAGE ||
        !buffer_reserve(image, (size_t)status.st_size + 1))
        return false;
    image->size = (size_t)status.st_size;
    return read(fd, image->data, image->size) == status.st_size;
}

enum recall_outcome module_cache_read(const uint8_t digest[DIGEST_SIZE], struct buffer *image)
{
    char folder[PATH_MAX], name[NAME_SIZE], path[PATH_MAX + NAME_SIZE];
    if (!find_folder(folder) || !size_limit())
        return RECALL_NO_CACHE;
    name_entry(digest, name);
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0) {
        if (errno != ENOENT)
            complain("cannot read a cached module in %s: %s. The guest sends it again.", folder,
                     strerror(errno));
        return RECALL_MISS;
    }
    bool intact = read_whole(fd, image) && has_digest(image->data, image->size, digest);
    if (intact)
        futimens(fd, NULL);
    close(fd);
    if (intact)
        return RECALL_HIT;
    complain("the cached module %.16s in %s is corrupt, so the guest sends it again. If this "
             "recurs, check that disk.",
             name, folder);
    unlink(path);
    buffer_free(image);
    return RECALL_MISS;
}

static int by_last_use(const void *first, const void *second)
{
    uint64_t a = ((const struct entry *)first)->used_at,
             b = ((const struct entry *)second)->used_at;
    return (a > b) - (a < b);
}

/* This bounds the number of files too. */
static uint64_t room_for(uint64_t size)
{
    return max_u64(size, SMALLEST_CACHED_IMAGE);
}

static bool shrink_to(DIR *folder, uint64_t limit)
{
    struct buffer list = {0};
    uint64_t total = 0;
    for (const struct dirent *file; (file = readdir(folder));) {
        struct stat status;
        if (*file->d_name == '.' ||
            fstatat(dirfd(folder), file->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        struct entry entry = {.used_at = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec,
                              .size = room_for((uint64_t)status.st_size)};
        snprintf(entry.name, sizeof entry.name, "%s", file->d_name);
        buffer_append(&list, &entry, sizeof entry);
        total += entry.size;
    }
    struct entry *entries = (struct entry *)list.data;
    size_t count = list.size / sizeof *entries;
    if (count)
        qsort(entries, count, sizeof *entries, by_last_use);
    for (size_t i = 0; i < count && total > limit; i++)
        if (unlinkat(dirfd(folder), entries[i].name, 0) == 0)
            total -= entries[i].size;
    buffer_free(&list);
    return total <= limit;
}

/* Nothing is synced: an entry that a power cut tears fails its check. */
static bool write_entry(int folder, const char *name, const uint8_t *image, uint64_t size)
{
    unlinkat(folder, UNFINISHED, 0);
    int fd = openat(folder, UNFINISHED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    uint64_t done = 0;
    for (ssize_t length; done < size && (length = write(fd, image + done, size - done)) > 0;)
        done += (uint64_t)length;
    if (close(fd) == 0 && done == size && renameat(folder, UNFINISHED, folder, name) == 0)
        return true;
    int cause = errno;
    unlinkat(folder, UNFINISHED, 0);
    errno = cause;
    return false;
}

void module_cache_write(const uint8_t digest[DIGEST_SIZE], const void *image, uint64_t size)
{
    char path[PATH_MAX], name[NAME_SIZE];
    uint64_t limit = size_limit();
    if (!find_folder(path) || room_for(size) > limit)
        return;
    if (!has_digest(image, size, digest)) {
        complain("worker %d: a module is not cached, as it is not the one that the guest named",
                 getpid());
        return;
    }
    name_entry(digest, name);
    DIR *folder = mkdir(path, 0700) == 0 || errno == EEXIST ? opendir(path) : NULL;
    /* A load does not wait for another worker's write. The next one will store the image. */
    bool is_busy = folder && flock(dirfd(folder), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    if (!is_busy && !(folder && shrink_to(folder, limit - room_for(size)) &&
                      write_entry(dirfd(folder), name, image, size)))
        complain("cannot cache a module in %s: %s. Programs still run, but start slower. Make that "
                 "folder writable, with room to spare.",
                 path, strerror(errno));
    if (folder)
        closedir(folder);
}
