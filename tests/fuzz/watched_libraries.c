#include "watched_libraries.h"

#include <sys/mman.h>

#include "fuzz.h"
#include "host/worker/libraries/library.h"
#include "watched_driver.h"

int __sanitizer_get_ownership(const volatile void *address);
size_t __sanitizer_get_allocated_size(const volatile void *address);
void *__asan_region_is_poisoned(void *address, size_t size);

int32_t __real_routine_run(struct routine routine, const uint64_t *words);
int32_t __wrap_routine_run(struct routine routine, const uint64_t *words);

enum {
    MOST_LIBRARIES = 32,
    MOST_CALLS = 4096,
};

static bool (*reached)[MOST_CALLS];

void watch_libraries(void)
{
    reached = mmap(NULL, MOST_LIBRARIES * sizeof *reached, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(reached != MAP_FAILED);
}

void require_every_call_reached(void)
{
    for (size_t i = 0; libraries[i]; i++)
        for (size_t call = 0; call < libraries[i]->description->call_count; call++)
            if (!reached[i][call])
                broken(libraries[i]->description->calls[call].name, 0,
                       "a seed reaches this call. The null device may lack a function that it "
                       "uses, or the description may need examples");
}

/* Where no process has anything: the first gigabyte, and past the end of the address space. */
static bool is_void(uint64_t start, uint64_t end)
{
    const uint64_t top = UINT64_C(1) << 57;
    return start <= end ? end <= GIB || start >= top : start >= top && end <= GIB;
}

static bool is_harmless(uint64_t address, struct span bytes)
{
    uint64_t start = address + bytes.start, size = max_u64(bytes.end - bytes.start, 1);
    return was_given(start, size) || is_void(start, start + size);
}

/* Its room is on the dispatcher's stack, not far above this frame. */
static bool is_scalars_room(uint64_t address)
{
    return address - (uintptr_t)__builtin_frame_address(0) < 64 * KIB && address % 16 == 0 &&
           !__asan_region_is_poisoned((void *)address, LARGEST_SCALAR);
}

static bool is_own_buffer(uint64_t address, uint64_t size)
{
    return __sanitizer_get_ownership((void *)address) &&
           __sanitizer_get_allocated_size((void *)address) == max_u64(size, 1);
}

static void check_pointer(const struct described_parameter *parameter, uint64_t address,
                          struct span span)
{
    struct span bytes = span_in_bytes(parameter_span(parameter, span));
    if (!address && parameter->is_optional)
        return;
    if (parameter->role == ROLE_HOST)
        REQUIRE(is_own_buffer(address, bytes.end));
    else
        REQUIRE(is_harmless(address, bytes) ||
                (parameter->role == ROLE_SCALAR && is_scalars_room(address)));
}

int32_t __wrap_routine_run(struct routine routine, const uint64_t *words)
{
    const struct described_call *call = routine.call;
    size_t library = 0;
    while (libraries[library] != routine.library)
        library++;
    REQUIRE(library < MOST_LIBRARIES && routine.library->description->call_count <= MOST_CALLS);
    reached[library][call - routine.library->description->calls] = true;

    struct span spans[MOST_ARGUMENTS];
    routine.library->description->measurers[call->host_measurer](words, spans);
    routine.library->description->measurers[call->device_measurer](words, spans);
    for (unsigned i = 0; i < call->parameter_count; i++)
        if (parameters_of(call)[i].role >= ROLE_DEVICE)
            check_pointer(&parameters_of(call)[i], words[i], spans[i]);
    return __real_routine_run(routine, words);
}
