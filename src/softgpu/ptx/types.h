/* PTX's scalar types, and conversions between them that ignore the CPU's floating-point mode. */
#pragma once

#include "base/util.h"

enum type_kind {
    KIND_BITS,
    KIND_UNSIGNED,
    KIND_SIGNED,
    KIND_FLOAT,
    KIND_PREDICATE,
};

/* The name, width, kind, element type, and a float's exponent and fraction widths. */
#define PTX_TYPES(X)                           \
    X(NONE, "", 0, BITS, NONE, 0, 0)           \
    X(PRED, "pred", 32, PREDICATE, PRED, 0, 0) \
    X(B8, "b8", 8, BITS, B8, 0, 0)             \
    X(B16, "b16", 16, BITS, B16, 0, 0)         \
    X(B32, "b32", 32, BITS, B32, 0, 0)         \
    X(B64, "b64", 64, BITS, B64, 0, 0)         \
    X(U8, "u8", 8, UNSIGNED, U8, 0, 0)         \
    X(U16, "u16", 16, UNSIGNED, U16, 0, 0)     \
    X(U32, "u32", 32, UNSIGNED, U32, 0, 0)     \
    X(U64, "u64", 64, UNSIGNED, U64, 0, 0)     \
    X(S8, "s8", 8, SIGNED, S8, 0, 0)           \
    X(S16, "s16", 16, SIGNED, S16, 0, 0)       \
    X(S32, "s32", 32, SIGNED, S32, 0, 0)       \
    X(S64, "s64", 64, SIGNED, S64, 0, 0)       \
    X(U16X2, "u16x2", 32, UNSIGNED, U16, 0, 0) \
    X(S16X2, "s16x2", 32, SIGNED, S16, 0, 0)   \
    X(E4M3, "e4m3", 8, FLOAT, E4M3, 4, 3)      \
    X(E5M2, "e5m2", 8, FLOAT, E5M2, 5, 2)      \
    X(F16, "f16", 16, FLOAT, F16, 5, 10)       \
    X(BF16, "bf16", 16, FLOAT, BF16, 8, 7)     \
    X(TF32, "tf32", 32, FLOAT, TF32, 8, 10)    \
    X(F32, "f32", 32, FLOAT, F32, 8, 23)       \
    X(F64, "f64", 64, FLOAT, F64, 11, 52)      \
    X(E4M3X2, "e4m3x2", 16, FLOAT, E4M3, 4, 3) \
    X(E5M2X2, "e5m2x2", 16, FLOAT, E5M2, 5, 2) \
    X(F16X2, "f16x2", 32, FLOAT, F16, 5, 10)   \
    X(BF16X2, "bf16x2", 32, FLOAT, BF16, 8, 7) \
    X(F32X2, "f32x2", 64, FLOAT, F32, 8, 23)

enum type {
#define X(id, ...) TYPE_##id,
    PTX_TYPES(X)
#undef X
    TYPE_COUNT
};

struct type_info {
    const char *name;
    uint8_t bits, kind, element, exponent_bits, fraction_bits;
};

extern const struct type_info ptx_types[TYPE_COUNT];

static inline unsigned type_bits(enum type type)
{
    return ptx_types[type].bits;
}

static inline bool type_is_signed(enum type type)
{
    return ptx_types[type].kind == KIND_SIGNED;
}

static inline bool type_is_float(enum type type)
{
    return ptx_types[type].kind == KIND_FLOAT;
}

static inline bool type_is_pair(enum type type)
{
    return ptx_types[type].element != type;
}

static inline uint64_t low_bits(uint64_t value, unsigned count)
{
    return count < 64 ? value & ((UINT64_C(1) << count) - 1) : value;
}

/* Sign- or zero-extends a value of the type to 64 bits. */
static inline uint64_t type_extend(enum type type, uint64_t value)
{
    uint64_t sign = type_is_signed(type) ? UINT64_C(1) << ((type_bits(type) - 1) % 64) : 0;
    return (low_bits(value, type_bits(type)) ^ sign) - sign;
}

/* The first four are in the order of the CPU's rounding control. */
enum rounding {
    ROUND_NEAREST,
    ROUND_DOWN,
    ROUND_UP,
    ROUND_ZERO,
    ROUND_AWAY,
};

/* What an instruction's modifiers ask of one lane's arithmetic. */
union options {
    struct {
        unsigned type : 5, source : 5, rounding : 3;
        unsigned flush : 1, saturate : 1, relu : 1, finite : 1, integral : 1, keep_nan : 1;
        unsigned detail : 8;
    };
    uint32_t word;
};

/* Converts from options.source to options.type as cvt does. A NaN comes out canonical. */
uint64_t ptx_convert(uint64_t bits, union options options);

double ptx_to_double(uint64_t bits, enum type type, bool flush);
uint64_t ptx_from_double(double value, union options options);
