/* Each way of saying a shape comes in four calls: to estimate, measure, make, or create and make.
 */
#include "forwarders.h"
#include "guest/cufft/plan.h"
#include "guest/cufft/table.h"

struct problem {
    cufftResult status;
    struct fft_shape shape;
};

struct types {
    cudaDataType input, output, execution;
};

static struct types types_of(cufftType type)
{
    switch (type) {
    case CUFFT_R2C:
        return (struct types){CUDA_R_32F, CUDA_C_32F, CUDA_C_32F};
    case CUFFT_C2R:
        return (struct types){CUDA_C_32F, CUDA_R_32F, CUDA_C_32F};
    case CUFFT_C2C:
        return (struct types){CUDA_C_32F, CUDA_C_32F, CUDA_C_32F};
    case CUFFT_D2Z:
        return (struct types){CUDA_R_64F, CUDA_C_64F, CUDA_C_64F};
    case CUFFT_Z2D:
        return (struct types){CUDA_C_64F, CUDA_R_64F, CUDA_C_64F};
    case CUFFT_Z2Z:
        return (struct types){CUDA_C_64F, CUDA_C_64F, CUDA_C_64F};
    }
    /* No transform has these. */
    return (struct types){CUDA_R_8I, CUDA_R_8I, CUDA_R_8I};
}

static struct problem of_many(int rank, const long long *n, const long long *inembed,
                              long long istride, long long idist, const long long *onembed,
                              long long ostride, long long odist, struct types types,
                              long long batch)
{
    struct problem problem = {.shape = {.batch = batch,
                                        .types = {types.input, types.output},
                                        .execution_type = types.execution}};
    problem.status = fft_describe(&problem.shape, rank, n, (const long long *[]){inembed, onembed},
                                  (long long[]){istride, ostride}, (long long[]){idist, odist});
    return problem;
}

static const long long *widen(long long *wider, const int *values, int rank)
{
    for (int i = 0; values && rank <= FFT_MOST_RANK && i < rank; i++)
        wider[i] = values[i];
    return values ? wider : NULL;
}

static struct problem of_ints(int rank, const int *n, const int *inembed, int istride, int idist,
                              const int *onembed, int ostride, int odist, cufftType type, int batch)
{
    long long room[3][FFT_MOST_RANK] = {0};
    return of_many(rank, widen(room[0], n, rank), widen(room[1], inembed, rank), istride, idist,
                   widen(room[2], onembed, rank), ostride, odist, types_of(type), batch);
}

static struct problem of_packed(int rank, const int *n, cufftType type, int batch)
{
    return of_ints(rank, n, NULL, 0, 0, NULL, 0, 0, type, batch);
}

static cufftResult estimate(struct problem problem, size_t *work_size)
{
    if (!work_size)
        return CUFFT_INVALID_VALUE;
    return problem.status ? problem.status : forward_fft_measure(&problem.shape, work_size);
}

static cufftResult measure(cufftHandle handle, struct problem problem, size_t *work_size)
{
    struct plan plan;
    if (!table_read(handle, &plan))
        return CUFFT_INVALID_PLAN;
    problem.shape.is_patient = plan.is_patient;
    return estimate(problem, work_size);
}

static cufftResult make(cufftHandle handle, struct problem problem, size_t *work_size)
{
    if (!work_size)
        return CUFFT_INVALID_VALUE;
    return problem.status ? problem.status : plan_make(handle, problem.shape, work_size);
}

static cufftResult create(cufftHandle *handle, struct problem problem)
{
    size_t work_size;
    cufftResult status = bare_cufftCreate(handle);
    if (status)
        return status;
    status = make(*handle, problem, &work_size);
    if (status) {
        bare_cufftDestroy(*handle);
        *handle = 0;
    }
    return status;
}

#define OF_1D of_packed(1, (int[]){nx}, type, batch)
#define OF_2D of_packed(2, (int[]){nx, ny}, type, 1)
#define OF_3D of_packed(3, (int[]){nx, ny, nz}, type, 1)
#define OF_MANY of_ints(rank, n, inembed, istride, idist, onembed, ostride, odist, type, batch)
#define OF_MANY_64(types) \
    of_many(rank, n, inembed, istride, idist, onembed, ostride, odist, types, batch)

/* NOLINTBEGIN(bugprone-macro-parentheses): a type */
#define MANY(whole)                                                                                \
    int rank, whole *n, whole *inembed, whole istride, whole idist, whole *onembed, whole ostride, \
        whole odist, cufftType type, whole batch
/* NOLINTEND(bugprone-macro-parentheses) */

cufftResult bare_cufftEstimate1d(int nx, cufftType type, int batch, size_t *work_size)
{
    return estimate(OF_1D, work_size);
}

cufftResult bare_cufftGetSize1d(cufftHandle plan, int nx, cufftType type, int batch,
                                size_t *work_size)
{
    return measure(plan, OF_1D, work_size);
}

cufftResult bare_cufftMakePlan1d(cufftHandle plan, int nx, cufftType type, int batch,
                                 size_t *work_size)
{
    return make(plan, OF_1D, work_size);
}

cufftResult bare_cufftPlan1d(cufftHandle *plan, int nx, cufftType type, int batch)
{
    return create(plan, OF_1D);
}

cufftResult bare_cufftEstimate2d(int nx, int ny, cufftType type, size_t *work_size)
{
    return estimate(OF_2D, work_size);
}

cufftResult bare_cufftGetSize2d(cufftHandle plan, int nx, int ny, cufftType type, size_t *work_size)
{
    return measure(plan, OF_2D, work_size);
}

cufftResult bare_cufftMakePlan2d(cufftHandle plan, int nx, int ny, cufftType type,
                                 size_t *work_size)
{
    return make(plan, OF_2D, work_size);
}

cufftResult bare_cufftPlan2d(cufftHandle *plan, int nx, int ny, cufftType type)
{
    return create(plan, OF_2D);
}

cufftResult bare_cufftEstimate3d(int nx, int ny, int nz, cufftType type, size_t *work_size)
{
    return estimate(OF_3D, work_size);
}

cufftResult bare_cufftGetSize3d(cufftHandle plan, int nx, int ny, int nz, cufftType type,
                                size_t *work_size)
{
    return measure(plan, OF_3D, work_size);
}

cufftResult bare_cufftMakePlan3d(cufftHandle plan, int nx, int ny, int nz, cufftType type,
                                 size_t *work_size)
{
    return make(plan, OF_3D, work_size);
}

cufftResult bare_cufftPlan3d(cufftHandle *plan, int nx, int ny, int nz, cufftType type)
{
    return create(plan, OF_3D);
}

cufftResult bare_cufftEstimateMany(MANY(int), size_t *work_size)
{
    return estimate(OF_MANY, work_size);
}

cufftResult bare_cufftGetSizeMany(cufftHandle plan, MANY(int), size_t *work_size)
{
    return measure(plan, OF_MANY, work_size);
}

cufftResult bare_cufftMakePlanMany(cufftHandle plan, MANY(int), size_t *work_size)
{
    return make(plan, OF_MANY, work_size);
}

cufftResult bare_cufftPlanMany(cufftHandle *plan, MANY(int))
{
    return create(plan, OF_MANY);
}

cufftResult bare_cufftGetSizeMany64(cufftHandle plan, MANY(long long), size_t *work_size)
{
    return measure(plan, OF_MANY_64(types_of(type)), work_size);
}

cufftResult bare_cufftMakePlanMany64(cufftHandle plan, MANY(long long), size_t *work_size)
{
    return make(plan, OF_MANY_64(types_of(type)), work_size);
}

cufftResult bare_cufftXtGetSizeMany(cufftHandle plan, FFT_TYPED_PARAMETERS)
{
    return measure(plan, OF_MANY_64(((struct types){input_type, output_type, execution_type})),
                   work_size);
}

cufftResult bare_cufftXtMakePlanMany(cufftHandle plan, FFT_TYPED_PARAMETERS)
{
    return make(plan, OF_MANY_64(((struct types){input_type, output_type, execution_type})),
                work_size);
}
