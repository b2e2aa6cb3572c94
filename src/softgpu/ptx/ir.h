/*
 * The form that PTX is lowered to. A value is one 32-bit word in each lane: a 64-bit register is
 * two values, a narrower one is zero-extended, and a predicate is 0 or all ones.
 */
#pragma once

#include "softgpu/ptx/parse/module.h"

enum {
    WARP_SIZE = 32,
    MAX_OPERANDS = 14,
    BARRIER_COUNT = 16
};

/* Operands are the results, then the sources, with low words first. */
enum code {
    /* Each lane's result follows from its sources, and nothing else happens. */
    OP_CONSTANT,  /* immediate */
    OP_SPECIAL,   /* immediate: enum special */
    OP_PARAMETER, /* the word at offset immediate */
    OP_MOVE,
    OP_ADD,
    OP_SUB,
    OP_MUL,
    OP_MAD,
    OP_MUL_WIDE_U,
    OP_MUL_WIDE_S,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHL,
    OP_SHR_U,
    OP_SHR_S,
    OP_MIN_U,
    OP_MIN_S,
    OP_MAX_U,
    OP_MAX_S,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_LESS_U,
    OP_LESS_S,
    OP_AT_MOST_U,
    OP_AT_MOST_S,
    OP_SELECT, /* the first source's bits where the third's are set, else the second's */
    OP_PACK,   /* two 16-bit values */
    OP_FIELD,  /* shifts left by immediate, right by variant, masks with one source and adds
                  another's bits */
    OP_PERMUTE,
    OP_DOT4, /* immediate: bit n is set if source n is signed */
    OP_DOT8, /* two pairs of signed factors, and the addend */
    OP_ADD64,
    OP_SUB64,
    OP_MUL64,
    OP_SHL64,
    OP_SHR64_U,
    OP_SHR64_S,
    OP_EQUAL64,
    OP_LESS64_U,
    OP_LESS64_S,
    OP_FADD,
    OP_FSUB,
    OP_FMUL,
    OP_FMA,
    OP_FMUL_F16, /* these two convert their first source as OP_F32_FROM_F16 does */
    OP_FMA_F16,
    OP_FMA_S32,        /* converts its first source */
    OP_FMA_SCALED_S32, /* the same, and multiplies that by its fourth */
    OP_FDIV,
    OP_FSQRT,
    OP_FEXP2,
    OP_FTRUNCATE,
    OP_FMIN,
    OP_FMAX,
    OP_FLUSH,
    OP_FCOMPARE, /* immediate: a set of enum relation */
    OP_F32_FROM_S32,
    OP_S32_FROM_F32,
    OP_F32_FROM_F16, /* of the half that starts at bit immediate */
    OP_F16_FROM_F32,
    OP_F16X2_FROM_F32,
    OP_BF16_FROM_F32,
    OP_HADD2,
    OP_HSUB2,
    OP_HMUL2,
    OP_SCALAR, /* 64 bits from three 64-bit sources; variant: enum scalar; immediate: options */
    OP_LAST_PURE = OP_SCALAR,

    /* These read other lanes or changing state, and can be dropped if their results are unused. */
    OP_SHUFFLE,        /* value, lane, clamp; immediate: enum shuffle */
    OP_SHUFFLE_VALID,  /* lane, clamp */
    OP_BUTTERFLY,      /* immediate: the lane mask */
    OP_BUTTERFLY_FADD, /* the source plus its butterfly */
    OP_WARP_FADD,      /* that for the masks from 16 down to 1 */
    OP_BALLOT,         /* predicate, members; immediate: enum ballot */
    OP_MATCH,          /* a 64-bit value, members */
    OP_REDUCE,         /* value, members; immediate: options, with an enum combine */
    OP_TRANSPOSE,
    OP_MMA, /* four of D, four of A, two of B, four of C; immediate: options */
    OP_CLOCK,
    OP_STACK_TOP,
    OP_BARRIER_COUNT, /* how many threads brought true, and false, to the last barrier */
    OP_LAST_REMOVABLE = OP_BARRIER_COUNT,

    /* An address is two sources plus the immediate, in the space that variant names. */
    OP_LOAD1,
    OP_LOAD2,
    OP_LOAD4,
    OP_LOAD8,
    OP_LOAD16,
    OP_LOAD_HALVES, /* a word that need only be 2-byte aligned */
    OP_STORE1,
    OP_STORE2,
    OP_STORE4,
    OP_STORE8,
    OP_STORE16,
    OP_LOAD_MATRIX, /* always four results; variant also holds MATRIX_COUNT */
    OP_STORE_MATRIX,
    OP_COPY,      /* address, shared address, bytes to read; variant: bytes to write */
    OP_COPY_BULK, /* to, from, bytes; both generic */
    OP_ATOMIC, /* a generic address, two 64-bit operands; immediate: options, with an enum combine
                */
    OP_FENCE,
    OP_PRINT,        /* format, arguments */
    OP_ASSERT,       /* message, file, line, function */
    OP_ARRIVE,       /* barrier, threads */
    OP_BARRIER_VOTE, /* predicate */
    OP_POLL,         /* marks a loop as one that may wait for another thread; never run */
    OP_ENTER,        /* yields the frame's address; immediate: its size */
    OP_HOLD,         /* may take over the store that follows; variant: its bytes */
    OP_MERGE,        /* a move in the active lanes alone */
    OP_SET_MODE,

    /* Blocks are numbered in order, and each starts with a label. Lanes part only between them. */
    OP_LABEL,
    OP_CONVERGE, /* waits for the members, before anything in its block has an effect. For an
                    exchange, immediate tells its kind, and a 64-bit value follows the members. */
    OP_PART,     /* ends what an exchange's OP_CONVERGE began */
    OP_BRANCH,   /* to block immediate; variant: BRANCH_ flags */
    OP_EXIT_IF,
    OP_BARRIER, /* barrier, threads or 0 */
    OP_CALL,
    OP_JUMP, /* this and the rest never reach the next block */
    OP_LEAVE,
    OP_EXIT,
    OP_TRAP,
    OP_PAUSE, /* returns to the dispatch loop, which goes on unless immediate is set */

    /* Only paths have these. A direct load's sources are offsets, or windows' starts and selectors.
     */
    OP_DIRECT_LOAD1,
    OP_DIRECT_LOAD2,
    OP_DIRECT_LOAD4,
    OP_DIRECT_LOAD8,
    OP_DIRECT_LOAD16,
    OP_DIRECT_RUN4,
    OP_DIRECT_RUN8,
    OP_DIRECT_WINDOWS,
    OP_DIRECT_STORE1, /* offsets, nothing, data */
    OP_DIRECT_STORE2,
    OP_DIRECT_STORE4,
    OP_DIRECT_STORE8,
    OP_DIRECT_STORE16,
    OP_DIRECT_STORE_RUN,
    OP_DIRECT_HOLD,
    OP_PREFETCH, /* variant: how many cache lines */
    OP_SET_ACTIVE,
    OP_GUARD, /* departs unless, in the lanes that block names, the predicate is as in immediate */
    OP_DEPART,
    OP_PATH_BARRIER, /* immediate: the barrier; block: its threads */
    OP_PATH_EXIT,
    OP_COUNT
};

enum {
    BRANCH_NEGATED = 1,
    BRANCH_POLLS = 2
};
enum {
    SPACE_MASK = 0xff,
    MATRIX_COUNT_SHIFT = 8
};
enum {
    BARRIER_FIELD_BITS = 20
}; /* of each count in an mbarrier */
enum relation {
    RELATION_LESS = 1,
    RELATION_EQUAL = 2,
    RELATION_GREATER = 4,
    RELATION_UNORDERED = 8
};
enum ballot {
    BALLOT_VOTES,
    BALLOT_VOTERS, /* the lanes that take part in the exchange */
    BALLOT_ACTIVE, /* those that are at this instruction */
};
enum shuffle {
    SHUFFLE_UP,
    SHUFFLE_DOWN,
    SHUFFLE_BUTTERFLY,
    SHUFFLE_INDEX
};
enum combine {
    COMBINE_ADD,
    COMBINE_MIN,
    COMBINE_MAX,
    COMBINE_AND,
    COMBINE_OR,
    COMBINE_XOR,
    COMBINE_INC,
    COMBINE_DEC,
    COMBINE_EXCHANGE,
    COMBINE_SWAP_IF_EQUAL,
    COMBINE_BARRIER
};
enum function {
    FUNCTION_RCP,
    FUNCTION_SQRT,
    FUNCTION_RSQRT,
    FUNCTION_SIN,
    FUNCTION_COS,
    FUNCTION_LG2,
    FUNCTION_EX2,
    FUNCTION_TANH
};

/* The rarer operations, which run a lane at a time. */
enum scalar {
    SCALAR_DIVIDE,
    SCALAR_REMAINDER,
    SCALAR_MUL_HIGH,
    SCALAR_COUNT_ONES,
    SCALAR_FIND_HIGHEST,
    SCALAR_FIND_NTH,
    SCALAR_REVERSE,
    SCALAR_EXTRACT,
    SCALAR_PERMUTE_MODE, /* the selectors of a prmt; detail: its place in f4e, b4e, rc8, ecl, ecr,
                            rc16 */
    SCALAR_CONVERT,
    SCALAR_FMA,
    SCALAR_FDIV,
    SCALAR_FMINMAX,  /* detail: whether the greater is wanted */
    SCALAR_FCOMPARE, /* detail: a set of enum relation */
    SCALAR_FUNCTION, /* detail: enum function */
    SCALAR_COUNT
};

enum special {
    SPECIAL_THREAD,                          /* x, y, z */
    SPECIAL_BLOCK_SIZE = SPECIAL_THREAD + 3, /* x, y, z */
    SPECIAL_GRID_SIZE = SPECIAL_BLOCK_SIZE + 3,
    SPECIAL_BLOCK = SPECIAL_GRID_SIZE + 3,
    SPECIAL_LANE = SPECIAL_BLOCK + 3,
    SPECIAL_WARP,
    SPECIAL_MULTIPROCESSOR,
    SPECIAL_MULTIPROCESSORS,
    SPECIAL_DYNAMIC_SHARED_START,
    SPECIAL_DYNAMIC_SHARED_SIZE,
    SPECIAL_SHARED_SIZE,
    SPECIAL_WORKSPACE_HIGH,
    SPECIAL_WORKSPACE_LOW,
    SPECIAL_COUNT
};

/* The CPU's floating-point mode that an instruction needs, plus an enum rounding. */
enum {
    MODE_ANY_NEAREST = 0,
    MODE_EXACT = 4,
    MODE_FLUSH = 8,
    MODE_ROUNDING = 3
};

/* What is known of a load or store. */
enum access_kind {
    ACCESS_ANY,
    ACCESS_UNCHANGING, /* ld.global.nc */
    ACCESS_GLOBAL,     /* st.global */
    ACCESS_UNOBSERVED, /* an st.global that nothing in the launch can see */
};

struct instruction {
    uint8_t code, results, sources, mode, access;
    uint16_t variant;
    uint32_t immediate;
    uint32_t position; /* in the module's text */
    uint32_t operands[MAX_OPERANDS];
};

/* A kernel and the functions that it may call. The lexer carries any stage's failure. */
struct program {
    struct lexer *lexer;
    ARRAY(struct instruction) code;
    uint32_t value_count, block_count;
    uint32_t *entry_blocks; /* by module item; 0 if it is not part of the program */

    /* Instructions moved out of the code: run once a launch, and whenever %ctaid.y or z changes. */
    ARRAY(struct instruction) setup[2];

    struct ptx_kernel_info info;
    ARRAY(struct ptx_parameter) parameters;
    uint32_t dynamic_shared_start;
    bool calls;
};

static inline uint32_t *sources_of(struct instruction *instruction)
{
    return instruction->operands + instruction->results;
}
