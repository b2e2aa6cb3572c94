#include "softgpu/cufft/transform.h"

#include <stdlib.h>

#include "base/util.h"
#include "softgpu/cublas/element.h"
#include "softgpu/cufft/fourier.h"
#include "softgpu/driver/core/pool.h"
#include "softgpu/driver/memory/memory.h"

enum {
    LONGEST_SHORT_SIGNAL = 4096
};

struct transform_command {
    struct command command;
    struct transform transform;
};

struct side {
    uint8_t *bytes;
    struct fft_grid grid;
    const struct element *part;
    bool is_real;
};

/* Each signal is gathered whole, in double precision, and transformed along each axis in turn. */
struct job {
    struct side sides[FFT_SIDES];
    struct fourier axes[FFT_MOST_RANK];
    size_t points, room;
    double complex *work_area;
};

size_t transform_work_size(const struct fft_shape *shape)
{
    int64_t points = fft_points(shape);
    return points > LONGEST_SHORT_SIGNAL ? (size_t)points * sizeof(double complex) : 0;
}

/* NULL in the half that a spectrum leaves out. A mirrored point is at the negated indices. */
static uint8_t *place_of(const struct job *job, const struct side *side, uint64_t member,
                         size_t point, bool is_mirrored)
{
    uint64_t place = member * (uint64_t)side->grid.steps[0];
    for (int axis = FFT_MOST_RANK; axis > 0; axis--) {
        size_t length = job->axes[axis - 1].length, index = point % length;
        point /= length;
        if (is_mirrored && index)
            index = length - index;
        if (index >= (size_t)side->grid.counts[axis])
            return NULL;
        place += index * (uint64_t)side->grid.steps[axis];
    }
    return side->bytes + place * side->part->size * (side->is_real ? 1 : 2);
}

static double complex load(const struct side *side, const uint8_t *from)
{
    const struct element *part = side->part;
    return __builtin_complex(part->load(from), side->is_real ? 0 : part->load(from + part->size));
}

static void gather(const struct job *job, uint64_t member, double complex *signal)
{
    const struct side *side = &job->sides[FFT_INPUT];
    for (size_t point = 0; point < job->points; point++) {
        const uint8_t *from = place_of(job, side, member, point, false);
        signal[point] =
            from ? load(side, from) : conj(load(side, place_of(job, side, member, point, true)));
    }
}

static void scatter(const struct job *job, uint64_t member, const double complex *signal)
{
    const struct side *side = &job->sides[FFT_OUTPUT];
    for (size_t point = 0; point < job->points; point++) {
        uint8_t *to = place_of(job, side, member, point, false);
        if (to)
            side->part->store(to, creal(signal[point]));
        if (to && !side->is_real)
            side->part->store(to + side->part->size, cimag(signal[point]));
    }
}

static void transform_signal(const struct job *job, double complex *signal, double complex *scratch)
{
    size_t step = job->points;
    for (const struct fourier *axis = job->axes; axis < job->axes + FFT_MOST_RANK; axis++) {
        size_t block = step;
        step /= axis->length;
        for (size_t start = 0; axis->length > 1 && start < job->points; start += block)
            for (size_t line = 0; line < step; line++)
                fourier_apply(axis, signal + start + line, step, scratch);
    }
}

static void fault(struct context *context, CUresult status, const char *cause)
{
    struct error error;
    fail(&error, "a cuFFT transform failed: %s", cause);
    context_fault(context, status, &error);
}

static void run_members(const void *shared, struct context *context, uint64_t first, uint64_t count)
{
    const struct job *job = shared;
    double complex *scratch =
        calloc(job->room + (job->work_area ? 0 : job->points), sizeof *scratch);
    if (!scratch) {
        fault(context, CUDA_ERROR_LAUNCH_FAILED, "the host is out of memory");
        return;
    }
    double complex *signal = job->work_area ? job->work_area : scratch + job->room;
    for (uint64_t member = first; member < first + count && !context->stopped; member++) {
        gather(job, member, signal);
        transform_signal(job, signal, scratch);
        scatter(job, member, signal);
    }
    free(scratch);
}

static uint8_t *reach(struct context *context, uint64_t address, uint64_t size, bool writing)
{
    return memory_access(context, context->device, "a cuFFT transform", address, size, writing);
}

/* NVIDIA's may overwrite the input of a transform to real numbers. */
static bool reach_side(struct context *context, const struct transform *transform,
                       enum fft_side which, struct side *side)
{
    const struct fft_shape *shape = &transform->shape;
    bool is_in_place = transform->input == transform->output;
    *side = (struct side){
        reach(context, which == FFT_INPUT ? transform->input : transform->output,
              fft_bytes(shape, which, is_in_place).end,
              which == FFT_OUTPUT || fft_is_real(shape, FFT_OUTPUT)),
        fft_grid_of(shape, which, is_in_place),
        element_find(fft_format_of(shape->types[which]).part_type),
        fft_is_real(shape, which),
    };
    return side->bytes;
}

static bool reach_work_area(struct context *context, const struct transform *transform,
                            struct job *job)
{
    size_t size = transform_work_size(&transform->shape);
    if (!size)
        return true;
    if (transform->work_area % sizeof(double))
        fault(context, CUDA_ERROR_MISALIGNED_ADDRESS, "its work area is not aligned");
    else
        job->work_area = (double complex *)reach(context, transform->work_area, size, true);
    return job->work_area;
}

static void run(const struct command *command, struct context *context)
{
    const struct transform *transform = &((const struct transform_command *)command)->transform;
    const struct fft_shape *shape = &transform->shape;
    struct job job = {.points = fft_points(shape)};
    if (!reach_side(context, transform, FFT_INPUT, &job.sides[FFT_INPUT]) ||
        !reach_side(context, transform, FFT_OUTPUT, &job.sides[FFT_OUTPUT]) ||
        !reach_work_area(context, transform, &job))
        return;
    bool has_tables = true;
    for (int axis = 0, i = shape->rank - FFT_MOST_RANK; axis < FFT_MOST_RANK; axis++, i++) {
        has_tables &=
            fourier_begin(&job.axes[axis], i < 0 ? 1 : shape->sizes[i], transform->direction);
        job.room = max_u64(job.room, job.axes[axis].room);
    }
    if (!has_tables)
        fault(context, CUDA_ERROR_LAUNCH_FAILED, "the host is out of memory");
    else if (job.work_area)
        run_members(&job, context, 0, shape->batch);
    else
        pool_run(context, run_members, &job, shape->batch);
    for (int axis = 0; axis < FFT_MOST_RANK; axis++)
        fourier_end(&job.axes[axis]);
}

struct command *transform_command(const struct transform *transform)
{
    struct transform_command *command = command_create(COMMAND_KERNEL, sizeof *command, run);
    if (command)
        command->transform = *transform;
    return (struct command *)command;
}
