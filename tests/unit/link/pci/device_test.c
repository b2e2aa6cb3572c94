/* Finding the device, on a bus made of plain files. */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/paths.h"
#include "link/pci/device.h"
#include "rig.h"
#include "testing.h"

static const char *path_of(const char *device, const char *file)
{
    static char path[256];
    snprintf(path, sizeof path, "%s/devices/%s/%s", rig.folder, device, file);
    return path;
}

static void plug(const char *name, const char *id, const char *contents)
{
    struct error error;
    assert_true(make_folders(path_of(name, ""), 0700, &error));
    create_file(path_of(name, "vendor"), 0, "0x1af4\n");
    create_file(path_of(name, "device"), 0, id);
    create_file(path_of(name, "resource2"), 16 * MIB, contents);
}

static struct pci_device open_device(const char *name)
{
    struct pci_device device;
    struct error error;
    if (!pci_device_open(&device, name, rig.folder, &error))
        assert_string_equal(error.text, "");
    return device;
}

static void assert_refused(const char *name, const char *cause)
{
    struct pci_device device;
    struct error error;
    assert_false(pci_device_open(&device, name, rig.folder, &error));
    assert_mentions(error.text, cause);
}

static void the_device_is_found_by_its_header(void **state)
{
    (void)state;
    plug("0000:00:03.0", "0x1001\n", "vgpu-pci");
    plug("0000:00:04.0", "0x1110\n", "a screen");
    plug("0001:0a:1f.0", "0x1110\n", "vgpu-pci");
    struct pci_device device = open_device("auto");
    assert_memory_equal(&device.address, &((struct bus_address){true, 1, 10, 31}),
                        sizeof device.address);
    assert_string_equal(device.description, "pci:0001:0a:1f.0, mapped through sysfs");
    assert_false(device.slow);
    pci_device_close(&device);
}

static void an_address_picks_one_device(void **state)
{
    (void)state;
    plug("0000:00:04.0", "0x1110\n", "a screen");
    plug("0000:00:05.0", "0x1110\n", "vgpu-pci");
    plug("0000:00:0b.0", "0x1110\n", "vgpu-pci");
    struct pci_device device = open_device("00:0B.0");
    assert_int_equal(device.address.device, 11);
    pci_device_close(&device);
    assert_refused("0000:00:04.0", "does not carry vgpu's header");
    assert_refused("0000:00:07.0", "no ivshmem device at 0000:00:07.0");
}

static void a_missing_device_or_file_is_explained(void **state)
{
    (void)state;
    assert_refused("auto", "vgpu config qemu");
    assert_refused(rig.path, "does not exist. Either vgpud");
}

static void a_claim_lasts_as_long_as_its_mapping(void **state)
{
    (void)state;
    plug("0000:00:05.0", "0x1110\n", "vgpu-pci");
    struct pci_device device = open_device("auto");
    int fd = pci_device_claim(&device, 2 * MIB, 4 * MIB);
    void *mapping = mmap(NULL, MIB, PROT_READ, MAP_SHARED, fd, 2 * MIB);
    assert_ptr_not_equal(mapping, MAP_FAILED);
    close(fd);
    pci_device_close(&device);

    device = open_device("auto");
    assert_int_equal(pci_device_claim(&device, 2 * MIB, 4 * MIB), -1);
    assert_int_equal(errno, EBUSY);
    munmap(mapping, MIB);
    assert_int_equal(close(pci_device_claim(&device, 2 * MIB, 4 * MIB)), 0);
    pci_device_close(&device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(the_device_is_found_by_its_header),
        FOLDER_TEST(an_address_picks_one_device),
        FOLDER_TEST(a_missing_device_or_file_is_explained),
        FOLDER_TEST(a_claim_lasts_as_long_as_its_mapping),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
