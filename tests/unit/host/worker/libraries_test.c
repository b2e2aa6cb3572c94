/* What a guest that skips its own checks can do with a described library. */
#include <stdio.h>

#include "base/buffer.h"
#include "generated/api/cublas/described.h"
#include "raw_guest.h"
#include "testing.h"

enum {
    HANDLE = FREE_ID,
    MODULE,
    INVALID_VALUE = 7 /* cuBLAS's */
};

#define WORDS(...)                                                   \
    (struct bytes)                                                   \
    {                                                                \
        (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) \
    }
#define ELSEWHERE ((uintptr_t)&raw)
#define NOTHING ((struct bytes){0})

static struct raw_guest raw;
static struct raw_guest *const guest = &raw;
static uint32_t library;
static uint64_t device;
static struct settings settings;

static CUresult open_library(const char *name, uint32_t version, uint64_t digest)
{
    struct library_open_request request = {CONTEXT, "", version, digest};
    snprintf(request.name, sizeof request.name, "%s", name);
    write_header(&guest->message, MESSAGE_LIBRARY_OPEN, 1);
    encode_library_open_request(&guest->message, &request);
    return raw_guest_exchange(guest, true);
}

static int start(void **state)
{
    (void)state;
    raw_guest_start(guest);
    raw_guest_open_session(guest);
    settings = (struct settings){0};
    assert_int_equal(CALL(guest, MEMORY_ALLOCATE, memory_allocate, CONTEXT, 256), 0);
    read_fixed(&guest->reply, &device, sizeof device);
    assert_int_equal(open_library("cublas", cublas_description.version, cublas_description.digest),
                     0);
    read_fixed(&guest->reply, &library, sizeof library);
    return CALL(guest, LIBRARY_JOB, library_job, CONTEXT, library, DESCRIBED_cublasCreate_v2,
                HANDLE, HANDLE, WORDS(0));
}

static int stop(void **state)
{
    (void)state;
    raw_guest_stop(guest);
    return 0;
}

static void set(uint32_t number, struct bytes words)
{
    const struct described_call *setting = &cublas_description.calls[number];
    settings.given |= 1U << setting->setting;
    memcpy(&settings.words[setting->first_word], words.data, words.size);
}

static CUresult queue(uint32_t call, bool wants_status, struct bytes words, struct bytes inputs)
{
    struct buffer bytes = {0};
    buffer_append(
        &bytes, &settings,
        settings_size(object_kind_of(&cublas_description.calls[DESCRIBED_cublasCreate_v2])));
    buffer_append(&bytes, words.data, words.size);
    if (inputs.size)
        buffer_append(&bytes, inputs.data, inputs.size);
    CUresult status = QUEUE(guest, LIBRARY_CALL, library_call, STREAM, HANDLE, HANDLE, library,
                            call, wants_status, {bytes.data, bytes.size});
    buffer_free(&bytes);
    return status;
}

static void assert_explained(const char *words)
{
    struct bytes explanation = read_bytes(&guest->reply);
    assert_true(explanation.data &&
                memmem(explanation.data, explanation.size, words, strlen(words)));
}

static CUresult sum_into(uint64_t result)
{
    return queue(DESCRIBED_cublasSasum_v2, false, WORDS(0, 1, device, 1, result), NOTHING);
}

static CUresult scale_by(uint64_t scalar, struct bytes value)
{
    return queue(DESCRIBED_cublasSscal_v2, false, WORDS(0, 1, scalar, device, 1), value);
}

static void scalars_and_results_on_the_device_must_be_the_guests(void **state)
{
    (void)state;
    set(DESCRIBED_cublasSetPointerMode_v2, WORDS(1));
    assert_int_equal(sum_into(device), CUDA_SUCCESS);
    assert_int_equal(sum_into(ELSEWHERE), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(scale_by(device, NOTHING), CUDA_SUCCESS);
    assert_int_equal(scale_by(ELSEWHERE, NOTHING), CUDA_ERROR_INVALID_VALUE);
}

static void the_pointer_mode_cannot_be_left_at_odds_with_the_arguments(void **state)
{
    (void)state;
    /* In host mode the library would follow the device's address, and crash. */
    set(DESCRIBED_cublasSetPointerMode_v2, WORDS(1));
    settings.given = 0;
    assert_int_equal(scale_by(device, NOTHING), CUDA_SUCCESS);
    set(DESCRIBED_cublasSetPointerMode_v2, WORDS(UINT64_C(1) << 32));
    assert_int_equal(scale_by(device, NOTHING), CUDA_SUCCESS);
    /* In device mode it would fault on the worker's copy of the scalar. */
    settings = (struct settings){0};
    assert_int_equal(scale_by(1, (struct bytes){&(float){2}, 4}), CUDA_SUCCESS);
    assert_int_equal(CALL(guest, STREAM_SYNCHRONIZE, stream_synchronize, STREAM), CUDA_SUCCESS);
}

static void on_the_host_no_address_of_the_guests_choosing_is_followed(void **state)
{
    (void)state;
    assert_int_equal(sum_into(ELSEWHERE), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(scale_by(8, (struct bytes){&(float){2}, 4}), CUDA_SUCCESS);
    assert_int_equal(scale_by(8, (struct bytes){&(float){2}, 3}), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(scale_by(8, (struct bytes){&(double){2}, 8}), CUDA_ERROR_INVALID_VALUE);
}

static void a_workspace_must_be_wholly_the_guests(void **state)
{
    (void)state;
    const struct bytes two = {&(float){2}, 4};
    set(DESCRIBED_cublasSetWorkspace_v2, WORDS(device, 256));
    assert_int_equal(scale_by(1, two), CUDA_SUCCESS);
    set(DESCRIBED_cublasSetWorkspace_v2, WORDS(ELSEWHERE, 256));
    assert_int_equal(scale_by(1, two), CUDA_ERROR_INVALID_VALUE);
    set(DESCRIBED_cublasSetWorkspace_v2, WORDS(device, UINT64_MAX));
    assert_int_equal(scale_by(1, two), CUDA_ERROR_INVALID_VALUE);
}

static void a_workspace_in_a_module_is_refused_once_that_is_unloaded(void **state)
{
    (void)state;
    static const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                              ".global .align 256 .b8 room[256];\n";
    assert_int_equal(QUEUE(guest, MODULE_APPEND, module_append, 0, 0, {ptx, sizeof ptx - 1}), 0);
    assert_int_equal(CALL(guest, MODULE_LOAD, module_load, CONTEXT, MODULE, {0}, 0), 0);
    assert_int_equal(CALL(guest, MODULE_GLOBAL, module_global, MODULE, {"room", 4}), 0);
    uint64_t room;
    read_fixed(&guest->reply, &room, sizeof room);
    const struct bytes two = {&(float){2}, 4};
    set(DESCRIBED_cublasSetWorkspace_v2, WORDS(room, 256));
    assert_int_equal(scale_by(1, two), CUDA_SUCCESS);
    assert_int_equal(QUEUE(guest, MODULE_UNLOAD, module_unload, MODULE), 0);
    assert_int_equal(scale_by(1, two), CUDA_ERROR_INVALID_VALUE);
}

static CUresult multiply_twice(uint64_t output, int64_t stride)
{
    return queue(DESCRIBED_cublasSgemmStridedBatched, false,
                 WORDS(0, 0, 0, 1, 1, 1, 1, device, 1, 0, device, 1, 0, 1, output, 1, stride, 2),
                 (struct bytes){(float[]){1, 0}, 8});
}

/* The software device names the address at which it faults. */
static void an_operand_whose_stride_leaves_the_guests_memory_leads_nowhere(void **state)
{
    (void)state;
    assert_int_equal(multiply_twice(device, 1), CUDA_SUCCESS);
    assert_int_equal(multiply_twice(device, INT64_MAX), CUDA_ERROR_INVALID_VALUE);
    multiply_twice(device, (int64_t)(ELSEWHERE - device) / 4);
    assert_int_equal(CALL(guest, STREAM_SYNCHRONIZE, stream_synchronize, STREAM),
                     CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_explained("0x4000");
}

static void a_call_that_wants_its_status_gets_the_librarys_own(void **state)
{
    (void)state;
    assert_int_equal(queue(DESCRIBED_cublasSger_v2, true,
                           WORDS(0, -1, 1, 1, device, 1, device, 1, device, 1),
                           (struct bytes){&(float){2}, 4}),
                     CUDA_SUCCESS);
    assert_int_equal(CALL(guest, LIBRARY_STATUS, library_status, HANDLE), CUDA_SUCCESS);
    int32_t status;
    read_fixed(&guest->reply, &status, sizeof status);
    assert_int_equal(status, INVALID_VALUE);
}

static void each_message_takes_only_its_own_kind_of_call(void **state)
{
    (void)state;
    assert_int_equal(queue(DESCRIBED_cublasDestroy_v2, false, WORDS(0), NOTHING),
                     CUDA_ERROR_NOT_SUPPORTED);
    assert_int_equal(queue(DESCRIBED_cublasSetPointerMode_v2, false, WORDS(0, 1), NOTHING),
                     CUDA_ERROR_NOT_SUPPORTED);
    assert_int_equal(queue(UINT32_MAX, false, WORDS(0), NOTHING), CUDA_ERROR_NOT_SUPPORTED);
    assert_int_equal(CALL(guest, LIBRARY_JOB, library_job, CONTEXT, library,
                          DESCRIBED_cublasDestroy_v2, HANDLE, HANDLE, WORDS(0)),
                     CUDA_ERROR_NOT_SUPPORTED);
    assert_int_equal(CALL(guest, LIBRARY_JOB, library_job, CONTEXT, library,
                          DESCRIBED_cublasGetVersion_v2, STREAM, STREAM, WORDS(0, 1)),
                     CUDA_ERROR_INVALID_HANDLE);
    library = UINT32_MAX;
    assert_int_equal(sum_into(device), CUDA_ERROR_NOT_SUPPORTED);
}

static void a_mismatch_names_the_library_and_the_side_to_upgrade(void **state)
{
    (void)state;
    const uint32_t version = cublas_description.version;
    const struct {
        const char *name;
        uint32_t version;
        const char *words;
    } cases[] = {
        {"cublas", version + 1, "Upgrade vgpu on the host"},
        {"cublas", version - 1, "Upgrade vgpu here"},
        {"cublas", version, "different builds of vgpu's support for cuBLAS"},
        {"future", 1, "does not carry libfuture. Upgrade vgpu on the host"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(open_library(cases[i].name, cases[i].version, 0),
                         CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
        assert_explained(cases[i].words);
    }
    assert_int_equal(scale_by(1, (struct bytes){&(float){2}, 4}), CUDA_SUCCESS);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

static void a_query_runs_only_what_needs_no_context(void **state)
{
    (void)state;
    const uint32_t calls[] = {DESCRIBED_cublasCreate_v2, cublas_description.call_count};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_int_equal(CALL(guest, LIBRARY_QUERY, library_query, "cublas",
                              cublas_description.version, cublas_description.digest, calls[i],
                              WORDS(0)),
                         CUDA_ERROR_NOT_SUPPORTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(scalars_and_results_on_the_device_must_be_the_guests),
        TEST(the_pointer_mode_cannot_be_left_at_odds_with_the_arguments),
        TEST(on_the_host_no_address_of_the_guests_choosing_is_followed),
        TEST(a_workspace_must_be_wholly_the_guests),
        TEST(a_workspace_in_a_module_is_refused_once_that_is_unloaded),
        TEST(an_operand_whose_stride_leaves_the_guests_memory_leads_nowhere),
        TEST(a_call_that_wants_its_status_gets_the_librarys_own),
        TEST(each_message_takes_only_its_own_kind_of_call),
        TEST(a_query_runs_only_what_needs_no_context),
        TEST(a_mismatch_names_the_library_and_the_side_to_upgrade),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
