/* Says which target it was built for: 900 for 9.0, and 901 for 9.0a. */
#if defined __CUDA_ARCH_SPECIFIC__
__device__ unsigned target = __CUDA_ARCH__ + 1;
#elif defined __CUDA_ARCH__
__device__ unsigned target = __CUDA_ARCH__;
#endif
