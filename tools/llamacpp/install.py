"""Says how to get llama.cpp's CUDA 13 build from conda-forge."""

NAME = "llama.cpp-7700"
# Its other dependencies are NVIDIA's libraries, over 500 MB, for which vgpu stands in.
PACKAGES = ("libcurl", "libgcc", "libgomp", "libstdcxx")
ALONE = ("llama.cpp=7700=cuda130*",)
