#include "dnn_array.h"

cudnnHandle_t dnn;
static struct array arrays[256];
static unsigned array_count;

int create_handle(void **state)
{
    (void)state;
    return (int)cudnnCreate(&dnn);
}

int destroy_handle(void **state)
{
    (void)state;
    return (int)cudnnDestroy(dnn);
}

int free_arrays(void **state)
{
    assert_ok(cudnnSetStream(dnn, NULL));
    while (array_count) {
        struct array *array = &arrays[--array_count];
        assert_ok(cudnnDestroyTensorDescriptor(array->shape));
        matrix_free(&array->storage);
    }
    return tear_down(state);
}

struct array *array_create(cudnnDataType_t type, enum array_layout layout,
                           const int sizes[MOST_RANK])
{
    static const cudaDataType stored[] = {[CUDNN_DATA_FLOAT] = CUDA_R_32F,
                                          [CUDNN_DATA_DOUBLE] = CUDA_R_64F,
                                          [CUDNN_DATA_HALF] = CUDA_R_16F,
                                          [CUDNN_DATA_INT32] = CUDA_R_32I,
                                          [CUDNN_DATA_BFLOAT16] = CUDA_R_16BF};
    assert_true(array_count < sizeof arrays / sizeof *arrays);
    struct array *array = &arrays[array_count++];
    *array = (struct array){.type = type, .count = 1};
    for (; array->rank < MOST_RANK && sizes[array->rank]; array->rank++)
        array->count *= array->sizes[array->rank] = sizes[array->rank];
    int extent = layout == CHANNELS_LAST ? sizes[1] : 1;
    for (int i = array->rank; i--;) {
        bool is_placed = layout == CHANNELS_LAST && i == 1;
        array->strides[i] = is_placed ? 1 : extent;
        if (!is_placed)
            extent *= sizes[i] + (layout == WITH_GAPS && i == array->rank - 1);
    }
    array->storage = matrix_create(stored[type], extent, 1, 1, array_count);
    array->device = array->storage.device;
    assert_ok(cudnnCreateTensorDescriptor(&array->shape));
    assert_ok(
        cudnnSetTensorNdDescriptor(array->shape, type, array->rank, array->sizes, array->strides));
    return array;
}

struct array *array_of_fractions(const int sizes[MOST_RANK])
{
    enum {
        PRIME = 251
    };
    struct array *array = array_create(CUDNN_DATA_FLOAT, CHANNELS_FIRST, sizes);
    assert_true(array->count <= PRIME);
    for (int i = 0; i < array->count; i++)
        *array_at(array, i) = ((i * 97 + (int)array_count * 41) % PRIME - 125.5) / 64;
    matrix_upload(&array->storage);
    return array;
}

void array_coordinates(const struct array *array, int index, int coordinates[MOST_RANK])
{
    for (int i = array->rank; i--; index /= array->sizes[i])
        coordinates[i] = index % array->sizes[i];
}

double *array_find(const struct array *array, const int coordinates[MOST_RANK])
{
    double *value = array->storage.values;
    for (int i = 0; i < array->rank; i++) {
        if (coordinates[i] < 0 || coordinates[i] >= array->sizes[i])
            return NULL;
        value += coordinates[i] * array->strides[i];
    }
    return value;
}

double *array_at(const struct array *array, int index)
{
    int coordinates[MOST_RANK] = {0};
    array_coordinates(array, index, coordinates);
    return array_find(array, coordinates);
}

void array_scale(struct array *array, double beta)
{
    for (int i = 0; i < array->count; i++)
        *array_at(array, i) *= beta;
}

void assert_array(const struct array *array, double tolerance)
{
    assert_ok(cudaDeviceSynchronize());
    assert_matrix_on_device(&array->storage, tolerance);
}
