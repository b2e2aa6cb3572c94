/* Keeps CUPTI's failure clean. It needs a private table, and vgpu does not carry it. */
#pragma once

/*
 * CUPTI 13.2 describes a failed start with cuptiGetResultString, which first starts CUPTI, and so
 * on until the stack is full. If this address lies in CUPTI, that function is replaced.
 */
void cupti_prepare_for_refusal(const void *address);
