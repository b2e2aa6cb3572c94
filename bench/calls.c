/* The time that small calls take, and how a thread waits behind a long kernel. */
#include "kernels.h"
#include "measure.h"

enum {
    LAUNCHES = 1000,
    GRAPH_NODES = 100,
    CALIBRATIONS = 8,
    INPUT_SIZE = 1024,
    /* One float for each token of SmolLM2's vocabulary. */
    LOGITS_SIZE = 49152 * 4,
};

#define LONG_KERNEL (10 * MILLISECOND)

static cudaStream_t stream;
static cudaGraphExec_t graph;
static uint32_t *device, *pinned;

static void set_up(void)
{
    if (stream)
        return;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cudaMalloc((void **)&device, LOGITS_SIZE));
    MUST(cudaMallocHost((void **)&pinned, LOGITS_SIZE + INPUT_SIZE));
}

static void download_word(void)
{
    uint32_t word;
    MUST(cudaMemcpy(&word, device, sizeof word, cudaMemcpyDeviceToHost));
}

static void measure_blocking_call(const char *name)
{
    set_up();
    report_time_each(name, time_step(download_word), 1);
}

/* The sync makes the slower of the two sides count. */
static void launch_many(void)
{
    for (int i = 0; i < LAUNCHES; i++)
        launch_add(device, 1, stream);
    MUST(cudaGetLastError());
    MUST(cudaStreamSynchronize(stream));
}

static void measure_launch(const char *name)
{
    set_up();
    report_time_each(name, time_step(launch_many), LAUNCHES);
}

/* The calls that Ollama's llama.cpp runner makes for a token. */
static void decode(void)
{
    uint32_t *input = pinned + LOGITS_SIZE / sizeof *pinned;
    for (int i = 0; i < 6; i++) {
        MUST(cudaMemcpyAsync(device, input, INPUT_SIZE, cudaMemcpyHostToDevice,
                             cudaStreamPerThread));
        MUST(cudaStreamSynchronize(cudaStreamPerThread));
        MUST(cudaStreamSynchronize(stream));
    }
    MUST(cudaGraphLaunch(graph, stream));
    MUST(cudaMemcpyAsync(pinned, device, LOGITS_SIZE, cudaMemcpyDeviceToHost, stream));
    MUST(cudaMemcpyAsync(input, device, INPUT_SIZE, cudaMemcpyDeviceToHost, stream));
    for (int i = 0; i < 5; i++)
        MUST(cudaStreamSynchronize(stream));
}

static void measure_decode_step(const char *name)
{
    set_up();
    cudaGraph_t captured;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    for (int i = 0; i < GRAPH_NODES; i++)
        launch_add(device, 1, stream);
    MUST(cudaStreamEndCapture(stream, &captured));
    MUST(cudaGraphInstantiate(&graph, captured, 0));
    report_time_each(name, time_step(decode), 1);
    MUST(cudaGraphExecDestroy(graph));
    MUST(cudaGraphDestroy(captured));
}

/* Nanoseconds: by the device's events, by the caller's clock, and of the caller's processor. */
struct wait {
    double kernel, wall, processor;
};

static double processor_time(void)
{
    struct timespec used;
    MUST(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used));
    return (double)used.tv_sec * SECOND + (double)used.tv_nsec;
}

static struct wait wait_behind_kernel(uint32_t rounds, cudaEvent_t start, cudaEvent_t end)
{
    double used = processor_time();
    uint64_t started = clock_now();
    MUST(cudaEventRecord(start, stream));
    launch_churn(device, rounds, stream);
    MUST(cudaEventRecord(end, stream));
    MUST(cudaStreamSynchronize(stream));
    struct wait wait = {.wall = (double)(clock_now() - started)};
    wait.processor = processor_time() - used;
    float milliseconds;
    MUST(cudaGetLastError());
    MUST(cudaEventElapsedTime(&milliseconds, start, end));
    wait.kernel = (double)milliseconds * MILLISECOND;
    return wait;
}

/* The rounds that last 10 ms, going by the least disturbed of several runs. */
static uint32_t calibrate(cudaEvent_t start, cudaEvent_t end)
{
    double rounds = 1000;
    for (int i = 0; i < CALIBRATIONS; i++) {
        double length = wait_behind_kernel((uint32_t)rounds, start, end).kernel / LONG_KERNEL;
        if (length < 1)
            rounds /= length < 0.01 ? 0.01 : length;
        require(rounds < UINT32_MAX, "making a kernel last 10 ms");
    }
    return (uint32_t)rounds;
}

/* The delay is all that the caller waits beyond the kernel, so it includes the way there. */
static void measure_long_sync(const char *name)
{
    set_up();
    cudaEvent_t start, end;
    MUST(cudaEventCreate(&start));
    MUST(cudaEventCreate(&end));
    uint32_t rounds = calibrate(start, end);
    struct samples delays = {0}, shares = {0};
    while (samples_wanted(&delays)) {
        struct wait wait = wait_behind_kernel(rounds, start, end);
        samples_add(&delays, 100 * (wait.wall - wait.kernel) / LONG_KERNEL);
        samples_add(&shares, 100 * wait.processor / wait.wall);
    }
    report(name, &delays, "%");
    report("long-sync-processor", &shares, "%");
    MUST(cudaEventDestroy(start));
    MUST(cudaEventDestroy(end));
}

int main(int argc, char **argv)
{
    static const struct measurement all[] = {
        {"blocking-call", measure_blocking_call},
        {"launch", measure_launch},
        {"decode-step", measure_decode_step},
        {"long-sync", measure_long_sync},
    };
    return measure_main(argc, argv, all, COUNT_OF(all));
}
