#include "link/pci/lending.h"

#include <unistd.h>

static struct loan *entry_of(const struct pci_device *device, unsigned number)
{
    return (struct loan *)(device->boards + LOAN_TABLE_OFFSET) + number;
}

static struct loan read_entry(const struct pci_device *device, unsigned number)
{
    struct loan loan;
    board_copy(&loan, entry_of(device, number), sizeof loan);
    return loan;
}

static void write_entry(const struct pci_device *device, unsigned number, struct loan loan)
{
    board_copy(entry_of(device, number), &loan, sizeof loan);
}

bool lending_lend(const struct pci_device *device, const struct host_board *host, unsigned slice,
                  uint32_t place, struct region *unit)
{
    struct heap heap = board_heap(host, device->size);
    for (unsigned number = heap.first; number < heap.end; number++) {
        if (read_entry(device, number).borrower)
            continue;
        *unit = (struct region){-1, number * heap.unit_size, heap.unit_size};
        unit->fd = pci_device_claim(device, unit->offset, unit->size);
        if (unit->fd < 0)
            continue;
        /* Another agent may have lent it since. */
        if (!read_entry(device, number).borrower) {
            write_entry(device, number, (struct loan){board_borrower(host, slice), place});
            return true;
        }
        close(unit->fd);
    }
    return false;
}

void lending_take_back(const struct pci_device *device, const struct host_board *host,
                       unsigned slice, uint32_t place)
{
    struct heap heap = board_heap(host, device->size);
    for (unsigned number = heap.first; number < heap.end; number++) {
        struct loan loan = read_entry(device, number);
        if (loan.borrower == board_borrower(host, slice) && loan.place == place)
            write_entry(device, number, (struct loan){0});
    }
}

bool lending_has_lent(const struct pci_device *device, const struct host_board *host,
                      unsigned slice)
{
    struct heap heap = board_heap(host, device->size);
    for (unsigned number = heap.first; number < heap.end; number++)
        if (read_entry(device, number).borrower == board_borrower(host, slice))
            return true;
    return false;
}
