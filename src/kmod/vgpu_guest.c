// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Maps vgpu's ivshmem device write-back, and confines each open file to one range of it. */
#include <linux/fs.h>
#include <linux/io.h>
#include <linux/kref.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/version.h>
#include <linux/workqueue.h>

#include "vgpu_guest.h"

#define VMA_FLAGS (VM_PFNMAP | VM_IO | VM_DONTEXPAND | VM_DONTDUMP | VM_DONTCOPY)

/* Lives until the device is removed and its last file is closed. */
struct vgpu_device {
    struct miscdevice node;
    struct kref references;
    char name[32];
    phys_addr_t start;
    u64 size;
    struct mutex lock; /* guards what follows, and the claims' ranges */
    struct list_head claims;
    bool removed;
};

/* One for each open file. Its range is empty until it is claimed. */
struct vgpu_claim {
    struct list_head link;
    struct vgpu_device *device;
    struct address_space *mapping;
    struct vgpu_guest_range range;
    bool shared;
};

static void free_device(struct kref *references)
{
    kfree(container_of(references, struct vgpu_device, references));
}

static int vgpu_open(struct inode *inode, struct file *file)
{
    struct vgpu_device *device = container_of(file->private_data, struct vgpu_device, node);
    struct vgpu_claim *claim = kzalloc(sizeof(*claim), GFP_KERNEL);

    if (!claim)
        return -ENOMEM;
    kref_get(&device->references);
    INIT_LIST_HEAD(&claim->link);
    claim->device = device;
    claim->mapping = file->f_mapping;
    file->private_data = claim;
    return 0;
}

static int vgpu_release(struct inode *inode, struct file *file)
{
    struct vgpu_claim *claim = file->private_data;
    struct vgpu_device *device = claim->device;

    mutex_lock(&device->lock);
    list_del(&claim->link);
    mutex_unlock(&device->lock);
    kfree(claim);
    kref_put(&device->references, free_device);
    return 0;
}

static bool lies_within(u64 offset, u64 size, u64 base, u64 length)
{
    return offset >= base && offset - base <= length && size <= length - (offset - base);
}

static int claim_locked(struct vgpu_claim *claim, struct vgpu_guest_range range, bool shared)
{
    struct vgpu_device *device = claim->device;
    struct vgpu_claim *other;

    if (device->removed)
        return -ENODEV;
    if (claim->range.size)
        return -EPERM;
    if (!range.size || (range.offset | range.size) & (PAGE_SIZE - 1) ||
        !lies_within(range.offset, range.size, 0, device->size))
        return -EINVAL;
    list_for_each_entry(other, &device->claims, link) {
        if (!(shared && other->shared) && range.offset < other->range.offset + other->range.size &&
            other->range.offset < range.offset + range.size)
            return -EBUSY;
    }
    claim->range = range;
    claim->shared = shared;
    list_add(&claim->link, &device->claims);
    return 0;
}

static long vgpu_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
    struct vgpu_claim *claim = file->private_data;
    struct vgpu_guest_range range;
    int status;

    if (command != VGPU_GUEST_CLAIM && command != VGPU_GUEST_SHARE)
        return -ENOTTY;
    if (copy_from_user(&range, (void __user *)argument, sizeof(range)))
        return -EFAULT;
    mutex_lock(&claim->device->lock);
    status = claim_locked(claim, range, command == VGPU_GUEST_SHARE);
    mutex_unlock(&claim->device->lock);
    return status;
}

static int map_page(pte_t *pte, unsigned long address, void *data)
{
    struct vm_area_struct *vma = data;
    struct vgpu_claim *claim = vma->vm_file->private_data;
    unsigned long pfn =
        PHYS_PFN(claim->device->start) + vma->vm_pgoff + PHYS_PFN(address - vma->vm_start);

    if (pte_none(ptep_get(pte)))
        set_pte_at(vma->vm_mm, address, pte, pte_mkspecial(pfn_pte(pfn, vma->vm_page_prot)));
    return 0;
}

/*
 * The first touch maps the whole area. remap_pfn_range and vmf_insert_pfn would make it uncached,
 * because the firmware marks the PCI window so, although this part of it is the host's RAM.
 */
static vm_fault_t vgpu_fault(struct vm_fault *fault)
{
    struct vm_area_struct *vma = fault->vma;
    struct vgpu_claim *claim = vma->vm_file->private_data;
    vm_fault_t result = VM_FAULT_NOPAGE;

    mutex_lock(&claim->device->lock);
    if (claim->device->removed)
        result = VM_FAULT_SIGBUS;
    else if (apply_to_page_range(vma->vm_mm, vma->vm_start, vma->vm_end - vma->vm_start, map_page,
                                 vma))
        result = VM_FAULT_OOM;
    mutex_unlock(&claim->device->lock);
    return result;
}

static const struct vm_operations_struct vgpu_vm_operations = {.fault = vgpu_fault};

static int vgpu_mmap(struct file *file, struct vm_area_struct *vma)
{
    struct vgpu_claim *claim = file->private_data;
    bool allowed;

    if (!(vma->vm_flags & VM_SHARED))
        return -EINVAL;
    mutex_lock(&claim->device->lock);
    allowed = lies_within(vma->vm_pgoff, vma_pages(vma), claim->range.offset >> PAGE_SHIFT,
                          claim->range.size >> PAGE_SHIFT);
    mutex_unlock(&claim->device->lock);
    if (!allowed)
        return -EACCES;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 3, 0)
    vm_flags_set(vma, VMA_FLAGS);
#else
    vma->vm_flags |= VMA_FLAGS;
#endif
    vma->vm_ops = &vgpu_vm_operations;
    return 0;
}

static const struct file_operations vgpu_file_operations = {
    .owner = THIS_MODULE,
    .open = vgpu_open,
    .release = vgpu_release,
    .unlocked_ioctl = vgpu_ioctl,
    .compat_ioctl = compat_ptr_ioctl,
    .mmap = vgpu_mmap,
};

static bool has_header(struct pci_dev *pci)
{
    void __iomem *memory = pci_iomap(pci, VGPU_PCI_BAR, PAGE_SIZE);
    bool found;

    if (!memory)
        return false;
    found = (ioread32(memory) | (u64)ioread32(memory + 4) << 32) == VGPU_PCI_MAGIC;
    pci_iounmap(pci, memory);
    return found;
}

/* It does not request the PCI region: that would tear it from programs that map it by sysfs. */
static int add_device(struct pci_dev *pci)
{
    struct vgpu_device *device = kzalloc(sizeof(*device), GFP_KERNEL);
    int status;

    if (!device)
        return -ENOMEM;
    kref_init(&device->references);
    mutex_init(&device->lock);
    INIT_LIST_HEAD(&device->claims);
    device->start = pci_resource_start(pci, VGPU_PCI_BAR);
    device->size = pci_resource_len(pci, VGPU_PCI_BAR);
    snprintf(device->name, sizeof(device->name), VGPU_GUEST_NODE_PREFIX "%s", pci_name(pci));
    device->node.minor = MISC_DYNAMIC_MINOR;
    device->node.name = device->name;
    device->node.fops = &vgpu_file_operations;
    device->node.parent = &pci->dev;
    device->node.mode = 0600;

    status = misc_register(&device->node);
    if (status) {
        kfree(device);
        return status;
    }
    pci_set_drvdata(pci, device);
    dev_info(&pci->dev, "%llu MiB at /dev/%s\n", device->size >> 20, device->name);
    return 0;
}

static void probe_again(struct work_struct *work);
static DECLARE_DELAYED_WORK(retry, probe_again);

static int vgpu_probe(struct pci_dev *pci, const struct pci_device_id *id)
{
    int status = pci_enable_device_mem(pci);

    if (status)
        return status;
    status = has_header(pci) ? add_device(pci) : -ENODEV;
    if (status)
        pci_disable_device(pci);
    /* vgpud may start after the guest, and nothing announces its header. */
    if (status == -ENODEV)
        schedule_delayed_work(&retry, HZ);
    return status;
}

static void vgpu_remove(struct pci_dev *pci)
{
    struct vgpu_device *device = pci_get_drvdata(pci);
    struct vgpu_claim *claim;

    misc_deregister(&device->node);
    mutex_lock(&device->lock);
    device->removed = true;
    /* These addresses may go to another device. */
    list_for_each_entry(claim, &device->claims, link) {
        unmap_mapping_range(claim->mapping, claim->range.offset, claim->range.size, 1);
    }
    mutex_unlock(&device->lock);
    kref_put(&device->references, free_device);
    pci_disable_device(pci);
}

static const struct pci_device_id vgpu_ids[] = {{PCI_DEVICE(VGPU_PCI_VENDOR, VGPU_PCI_DEVICE)}, {}};
MODULE_DEVICE_TABLE(pci, vgpu_ids);

static struct pci_driver vgpu_driver = {
    .name = VGPU_GUEST_DRIVER,
    .id_table = vgpu_ids,
    .probe = vgpu_probe,
    .remove = vgpu_remove,
};

static bool unloading;

static void probe_again(struct work_struct *work)
{
    if (!READ_ONCE(unloading) && driver_attach(&vgpu_driver.driver))
        pr_warn(VGPU_GUEST_DRIVER ": cannot look for devices again\n");
}

static int __init vgpu_init(void)
{
    int status = pci_register_driver(&vgpu_driver);

    if (status)
        cancel_delayed_work_sync(&retry);
    return status;
}
module_init(vgpu_init);

/* A retry must not run while the driver goes, and any probe until then may queue another. */
static void __exit vgpu_exit(void)
{
    WRITE_ONCE(unloading, true);
    cancel_delayed_work_sync(&retry);
    pci_unregister_driver(&vgpu_driver);
    cancel_delayed_work_sync(&retry);
}
module_exit(vgpu_exit);

MODULE_DESCRIPTION("Write-back, per-process mappings of vgpu's PCI device");
MODULE_LICENSE("Dual MIT/GPL");
