/* The earlier forms of calls, which programs get from older headers or from dlsym. */
#define __CUDA_API_VERSION_INTERNAL

#include "buffers.h"
#include "context.h"
#include "streams.h"

#define ANY_DEVICE value(GOOD(0, CU_DEVICE_CPU), BAD(1, -3))

CALL(RARE, cuCtxCreate_v2, new_context(), context_flags(), device());
CALL(RARE, cuCtxCreate_v3, new_context(), NULL, 0, context_flags(), device());
CALL(RARE, cuCtxDestroy, ending_context());
CALL(RARE, cuCtxPushCurrent, pushed_context());
CALL(RARE, cuCtxPopCurrent, context_popped_by_first_form());
CALL(RARE, cuDevicePrimaryCtxRelease, released_device());
CALL(RARE, cuDevicePrimaryCtxReset, reset_and_released_device());
CALL(RARE, cuDevicePrimaryCtxSetFlags, device(), context_flags());
CALL(RARE, cuDeviceGetUuid, OUT_HIDDEN(CUuuid), device());
CALL(RARE, cuDeviceTotalMem, OUT_BY_MODEL(unsigned), device());
CALL(RARE, cuGetProcAddress, never_null(text(TEXTS("cuInit"), TEXTS("cuNothing"))),
     never_null(OUT_HIDDEN(void *)), said(11030), between(0, 2, BAD(4)));

CALL(RARE, cuStreamDestroy, ending(STREAM));
CALL(RARE, cuEventDestroy, ending(EVENT));
CALL(RARE, cuEventElapsedTime, OUT_HIDDEN(float), handle(EVENT), handle(EVENT));
CALL(RARE, cuStreamGetCaptureInfo, stream(), OUT(CUstreamCaptureStatus), OUT_HIDDEN(cuuint64_t));
CALL(RARE, cuStreamGetCaptureInfo_v2, stream(), OUT(CUstreamCaptureStatus), OUT_HIDDEN(cuuint64_t),
     NULL, NULL, NULL);
CALL(RARE, cuGraphInstantiate_v2, made(EXECUTABLE), instantiated(), OUT_HIDDEN(CUgraphNode), NULL,
     0);

CALL(RARE, cuMemAdvise, SOURCE(MANAGED), length(1), between(1, 6, BAD(0, 7)), ANY_DEVICE);
CALL(RARE, cuMemPrefetchAsync, SOURCE(MANAGED), length(1), ANY_DEVICE, stream());
