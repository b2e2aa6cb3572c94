/* The descriptors of recurrent networks and of their sequences, which live in the guest. */
#pragma once

#include "api/cudnn/rnn.h"

struct cudnnRNNStruct {
    uint64_t tag;
    struct rnn rnn;
    cudnnDropoutDescriptor_t dropout; /* the program's, which is read at each call; or NULL */
    cudnnNanPropagation_t clipped_nans;
};

struct cudnnRNNDataStruct {
    uint64_t tag;
    struct rnn_sequences sequences;
    int *lengths;
};

/* Both are false for anything but a live one that has been set. */
bool rnn_is_set(cudnnRNNDescriptor_t network);
bool rnn_data_is_set(cudnnRNNDataDescriptor_t data);
