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

static double processor_time(void)
{
    struct timespec used;
    MUST(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used));
    return (double)used.tv_sec * SECOND + (double)used.tv_nsec;
}

/* What to add to the device's clock to get ours, going by the promptest sight of a kernel's end. */
static int64_t clock_offset(volatile uint64_t *times)
{
    int64_t least = INT64_MAX;
    for (int i = 0; i < CALIBRATIONS; i++) {
        times[0] = times[2] = 0;
        launch_occupy(100, (uint64_t *)times, stream);
        uint64_t deadline = clock_now() + 10 * SECOND;
        while (!times[2])
            require(clock_now() < deadline, "seeing a kernel's store to pinned memory");
        int64_t offset = (int64_t)(clock_now() - times[2]);
        least = offset < least ? offset : least;
        MUST(cudaStreamSynchronize(stream));
    }
    return least;
}

static void measure_long_sync(const char *name)
{
    if (!kernels_run())
        return;
    set_up();
    uint64_t *times;
    MUST(cudaMallocHost((void **)&times, 3 * sizeof *times));
    int64_t offset = clock_offset(times);
    struct samples delays = {0}, overheads = {0}, shares = {0};
    while (samples_wanted(&delays)) {
        times[0] = 0;
        double used = processor_time();
        uint64_t started = clock_now();
        launch_occupy(LONG_KERNEL / MICROSECOND, times, stream);
        MUST(cudaStreamSynchronize(stream));
        uint64_t returned = clock_now(), wall = returned - started;
        samples_add(&shares, 100 * (processor_time() - used) / (double)wall);
        samples_add(&delays,
                    100.0 * (double)((int64_t)(returned - times[2]) - offset) / LONG_KERNEL);
        samples_add(&overheads, 100.0 * (double)(wall - (times[2] - times[1])) / LONG_KERNEL);
    }
    report(name, &delays, "%");
    report("long-sync-both-ways", &overheads, "%");
    report("long-sync-processor", &shares, "%");
    MUST(cudaFreeHost(times));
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
