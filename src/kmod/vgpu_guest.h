/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the guest module and the agent agree on.
 *
 * The module makes a node /dev/vgpu-ADDRESS for each device. A file opened there maps nothing until
 * it has claimed a range, and only that range afterwards. The claim lasts until the file's last
 * descriptor and mapping are gone.
 */
#pragma once

#include <linux/ioctl.h>
#include <linux/types.h>

#define VGPU_GUEST_DRIVER "vgpu_guest"
#define VGPU_GUEST_NODE_PREFIX "vgpu-"

/* QEMU's ivshmem device. */
#define VGPU_PCI_VENDOR 0x1af4
#define VGPU_PCI_DEVICE 0x1110
#define VGPU_PCI_BAR 2

/* "vgpu-pci": the first bytes of the device's memory, in every version of the link. */
#define VGPU_PCI_MAGIC 0x6963702d75706776ULL

/* Whole pages, counted like mmap's offset from the start of the device's memory. */
struct vgpu_guest_range {
    __u64 offset, size;
};

/* EBUSY if another file has a part of the range, and EPERM if this file has claimed before. */
#define VGPU_GUEST_CLAIM _IOW('v', 0xc1, struct vgpu_guest_range)
/* A claim that may overlap others of its kind, for the memory that all agents use. */
#define VGPU_GUEST_SHARE _IOW('v', 0xc2, struct vgpu_guest_range)
