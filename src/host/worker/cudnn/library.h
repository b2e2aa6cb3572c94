/* cuDNN explains a refusal only to the thread that made the call, so the worker keeps the text. */
#pragma once

#include <cudnn.h>

/* For a handler to pass its status through, on its way out. */
cudnnStatus_t dnn_noted(cudnnStatus_t status);
