"""Boots a stock kernel under QEMU, with vgpu's build inside, and drives it from the host."""
