/* Gives each test two non-blocking streams, an event, and zeroed device and pinned words. */
#pragma once

#include "check.h"
#include "host_functions.h"
#include "kernels.h"

#define RUNTIME_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* Checks a call's error, and takes it out of the runtime's record of the last one. */
#define assert_fails(call, error) (assert_int_equal((call), (error)), (void)cudaGetLastError())

enum {
    WORD_COUNT = 4096,
    MEBIBYTE = 1 << 20,
};

extern cudaStream_t stream, other_stream;
extern cudaEvent_t event;
extern uint32_t *words, *pinned;
extern struct gate gate;

int set_up(void **state);
int tear_down(void **state);

int device_attribute(enum cudaDeviceAttr attribute);
cudaError_t launch(const void *kernel, unsigned threads, void **arguments, size_t shared_bytes);

/* Makes later work in one stream wait for earlier work in another, through the fixture's event. */
void link_streams(cudaStream_t from, cudaStream_t to);

/* Fails unless work in the second stream waits for slow work in the first. */
void assert_runs_in_order(cudaStream_t first, cudaStream_t second);

/* Ends the capture, and keeps only an executable graph. */
cudaGraphExec_t finish_capture(cudaStream_t origin);
void run_graph(cudaGraphExec_t executable);
