/* How long a new program waits for the result of its first kernel. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels.h"
#include "measure.h"

/* Programs seldom start back to back, and the last one's end should not be measured. */
#define PAUSE (100 * MILLISECOND)

static double time_first_kernel(void)
{
    uint32_t *word, sum = 0;
    uint64_t started = clock_now();
    MUST(cudaMalloc((void **)&word, sizeof *word));
    MUST(cudaMemset(word, 0, sizeof *word));
    launch_add(word, 7, NULL);
    MUST(cudaMemcpy(&sum, word, sizeof sum, cudaMemcpyDeviceToHost));
    require(sum == 7 || !kernels_run(), "the comparison of the kernel's result");
    return (double)(clock_now() - started);
}

/* This process never calls CUDA, so each child starts it afresh. */
static void measure_first_kernel(const char *name)
{
    double *time =
        mmap(NULL, sizeof *time, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(time != MAP_FAILED, "mmap");
    struct samples samples = {0};
    while (samples_wanted(&samples)) {
        struct timespec pause = to_timespec(PAUSE);
        nanosleep(&pause, NULL);
        pid_t child = fork();
        if (child == 0) {
            *time = time_first_kernel();
            _exit(0);
        }
        int status = -1;
        require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a program");
        samples_add(&samples, *time);
    }
    report_time_each(name, samples, 1);
}

int main(int argc, char **argv)
{
    static const struct measurement all[] = {{"first-kernel", measure_first_kernel}};
    return measure_main(argc, argv, all, COUNT_OF(all));
}
