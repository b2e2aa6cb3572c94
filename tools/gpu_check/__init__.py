"""Packs vgpu with its checks, to run by itself on a host with an NVIDIA GPU."""
