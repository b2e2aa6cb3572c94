#include "machine.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/namespaces.h"
#include "base/paths.h"

#define PRELOADED "/etc/stand-in.so"

static bool refused(struct error *error, const char *path)
{
    return fail(error,
                "cannot make %.200s: %s. It takes a kernel that allows mounts in a namespace.",
                path, strerror(errno));
}

static bool make_file(const char *path, mode_t mode, const char *text, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, mode);
    bool made = fd >= 0 && write(fd, text, strlen(text)) >= 0 && fchmod(fd, mode) == 0;
    return (made && close(fd) == 0) || refused(error, path);
}

static bool cover(const char *folder, struct error *error)
{
    return mount("rehearsal", folder, "tmpfs", 0, "mode=755") == 0 || refused(error, folder);
}

/* Makes a file, folder or link appear at another path, unless it does not exist. */
static bool show(const char *source, const char *target, struct error *error)
{
    struct stat file;
    char link[PATH_MAX] = "";
    if (lstat(source, &file) < 0)
        return true;
    if (S_ISLNK(file.st_mode))
        return (readlink(source, link, sizeof link - 1) > 0 && symlink(link, target) == 0) ||
               refused(error, target);
    return ((S_ISDIR(file.st_mode) ? mkdir(target, 0755) : mknod(target, S_IFREG, 0)) == 0 &&
            mount(source, target, NULL, MS_BIND | MS_REC, NULL) == 0) ||
           refused(error, target);
}

/* Covers a folder, and brings back those of its entries that are wanted. */
static bool rebuild(const char *folder, bool (*is_wanted)(const char *name), struct error *error)
{
    DIR *old = opendir(folder);
    if (!old)
        return refused(error, folder);
    bool made = cover(folder, error);
    for (const struct dirent *entry; made && (entry = readdir(old));) {
        char source[PATH_MAX], target[PATH_MAX];
        snprintf(source, sizeof source, "/proc/self/fd/%d/%s", dirfd(old), entry->d_name);
        snprintf(target, sizeof target, "%s/%s", folder, entry->d_name);
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            is_wanted(entry->d_name))
            made = show(source, target, error);
    }
    closedir(old);
    return made;
}

static bool is_harmless_device(const char *name)
{
    static const char *const names[] = {"fd",    "full",   "null", "random",  "shm", "stderr",
                                        "stdin", "stdout", "tty",  "urandom", "zero"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return false;
}

static bool make_terminals(struct error *error)
{
    return (mkdir("/dev/pts", 0755) == 0 &&
            mount("rehearsal", "/dev/pts", "devpts", 0, "ptmxmode=666") == 0 &&
            symlink("pts/ptmx", "/dev/ptmx") == 0) ||
           refused(error, "/dev/pts");
}

static bool make_devices(unsigned gpu_count, struct error *error)
{
    static const char *const common[] = {BOARD_FILE, "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"};
    bool made = rebuild("/dev", is_harmless_device, error) && make_terminals(error);
    for (size_t i = 0; made && i < COUNT_OF(common); i++)
        made = make_file(common[i], DEVICE_FILE_MODE, "", error);
    for (unsigned minor = 0; made && minor < gpu_count; minor++) {
        char path[32];
        snprintf(path, sizeof path, "/dev/nvidia%u", minor);
        made = make_file(path, DEVICE_FILE_MODE, "", error);
    }
    return made && (truncate(BOARD_FILE, sizeof(struct board)) == 0 || refused(error, BOARD_FILE));
}

/* Without these, the driver would try to load its modules and to make its devices. */
static bool announce_modules(struct error *error)
{
    char devices[64];
    snprintf(devices, sizeof devices, "Character devices:\n%d nvidia\n%d nvidia-uvm\n\n",
             NVIDIA_MAJOR, UVM_MAJOR);
    return cover("/sys/module", error) && make_folders("/sys/module/nvidia", 0755, error) &&
           make_folders("/sys/module/nvidia_uvm", 0755, error) &&
           make_file("/sys/module/nvidia/initstate", 0444, "live\n", error) &&
           make_file("/sys/module/nvidia_uvm/initstate", 0444, "live\n", error) &&
           cover("/proc/driver", error) && make_folders("/proc/driver/nvidia", 0755, error) &&
           make_file("/proc/driver/nvidia/params", 0444, "ModifyDeviceFiles: 0\n", error) &&
           make_file("/proc/driver/devices", 0444, devices, error) &&
           (mount("/proc/driver/devices", "/proc/devices", NULL, MS_BIND, NULL) == 0 ||
            refused(error, "/proc/devices"));
}

static bool is_not_preload(const char *name)
{
    return strcmp(name, "ld.so.preload") != 0 && strcmp(name, basename(PRELOADED)) != 0;
}

/* Workers and Ollama's runners drop LD_PRELOAD, and a kernel's driver is there for every program.
 */
static bool preload(const char *library, struct error *error)
{
    return rebuild("/etc", is_not_preload, error) && show(library, PRELOADED, error) &&
           make_file("/etc/ld.so.preload", 0644, PRELOADED "\n", error);
}

static bool start_loopback(struct error *error)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return (fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &request) == 0 && close(fd) == 0) ||
           refused(error, "the loopback interface");
}

bool machine_enter(const char *stand_in, unsigned gpu_count, struct error *error)
{
    if (!namespaces_enter(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC) ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail(error,
                    "cannot make private namespaces: %s. Run it as root, or allow unprivileged "
                    "user namespaces.",
                    strerror(errno));
    return start_loopback(error) && make_devices(gpu_count, error) && announce_modules(error) &&
           preload(stand_in, error);
}
