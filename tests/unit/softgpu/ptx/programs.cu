// Ordinary CUDA C++, which the build turns into PTX for test_programs.c.
#include <assert.h>
#include <stdio.h>

#define KERNEL(name) extern "C" __global__ void name(const unsigned *in, unsigned *out, long extra)

__device__ __noinline__ unsigned fibonacci(unsigned n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

KERNEL(recursion)
{
    out[threadIdx.x] = fibonacci(threadIdx.x % 12);
}

struct Shape {
    __device__ virtual unsigned area(unsigned side) const = 0;
};

struct Square : Shape {
    __device__ unsigned area(unsigned side) const override
    {
        return side * side;
    }
};

struct Strip : Shape {
    unsigned width = 3;
    __device__ unsigned area(unsigned side) const override
    {
        return side * width;
    }
};

__device__ __noinline__ unsigned measure(const Shape *shape)
{
    return shape->area(threadIdx.x);
}

KERNEL(virtual_calls)
{
    Square square;
    Strip strip;
    out[threadIdx.x] = measure(threadIdx.x % 3 ? static_cast<Shape *>(&square) : &strip);
}

struct Record {
    char tag;
    double weight;
    short counts[5];
};

__constant__ short primes[5] = {2, 3, 5, 7, 11};

__device__ __noinline__ Record scale(Record record, unsigned index)
{
    record.counts[index] *= primes[index];
    record.weight += record.tag;
    __syncthreads();
    return record;
}

KERNEL(structures)
{
    Record record = scale({1, 0.5 * threadIdx.x, {1, 2, 3, 4, 5}}, threadIdx.x % 5);
    out[threadIdx.x] = record.counts[threadIdx.x % 5] + 100 * unsigned(2 * record.weight);
}

KERNEL(mathematics)
{
    double x = 0.37 + threadIdx.x * 1e4;
    double *results = reinterpret_cast<double *>(out) + 5 * threadIdx.x;
    results[0] = sin(x);
    results[1] = pow(x, 0.3);
    results[2] = erf(log(x) / 9);
    results[3] = cosf(float(x));
    results[4] = expf(logf(float(x)) / 7);
}

KERNEL(printing)
{
    if (threadIdx.x % 2)
        out[0] = printf("%u: %-4s|%+.2f|%lld|%#x|%c|%*d|%hhd|%%|%n\n", threadIdx.x, "ab", 1.5f,
                        -5000000000LL, 255, 'z', 3, 7, 255);
}

KERNEL(bad_string)
{
    printf("%s", reinterpret_cast<const char *>(extra));
}

KERNEL(assertion)
{
    assert(threadIdx.x != extra);
}
