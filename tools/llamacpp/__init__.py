"""Runs unmodified llama.cpp through vgpu, and compares its numbers with its own on the CPU."""
