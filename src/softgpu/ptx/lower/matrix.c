/* The warp-wide matrix instructions: mma, ldmatrix, stmatrix and movmatrix. */
#include "softgpu/ptx/lower/lower.h"

static void gather_warp(struct lowering *l)
{
    need_one_of(l, "sync");
    need_one_of(l, "aligned");
    emit_converge_all(l);
}

static uint32_t transpose(struct lowering *l, uint32_t fragment)
{
    return emit_word(l, OP_TRANSPOSE, 0, VALUES(fragment));
}

static void read_fragments(struct lowering *l, unsigned index, unsigned count, enum type type,
                           uint32_t *words)
{
    for (unsigned i = 0; i < count; i++)
        words[i] =
            read_operand(l, element_of(l, &l->statement.operands[index], i, count), type).low;
}

static void write_fragments(struct lowering *l, unsigned count, const uint32_t *words)
{
    for (unsigned i = 0; i < count; i++)
        write_operand(l, element_of(l, &l->statement.operands[0], i, count), TYPE_B32,
                      word(words[i]));
}

static void lower_move_matrix(struct lowering *l, int unused)
{
    gather_warp(l);
    need_one_of(l, "m8n8");
    need_one_of(l, "trans");
    need_type(l, 0, "b16");
    need_operands(l, 2);
    result(l, TYPE_B32, word(transpose(l, source(l, 1, TYPE_B32).low)));
}

static void lower_matrix_access(struct lowering *l, int stores)
{
    gather_warp(l);
    need_one_of(l, "m8n8");
    need_type(l, 0, "b16");
    need_operands(l, 2);
    unsigned count = 1U << need_one_of(l, "x1 x2 x4");
    bool transposed = take(l, "trans");
    struct address address = read_address(l, &l->statement.operands[!stores], take_space(l));
    uint32_t values[6] = {address.base.low, address.base.high}, *words = values + 2;
    if (stores)
        read_fragments(l, 1, count, TYPE_B32, words);
    for (unsigned i = 0; stores && transposed && i < count; i++)
        words[i] = transpose(l, words[i]);
    struct instruction *access =
        stores ? emit(l, OP_STORE_MATRIX, 0, 6, values) : emit(l, OP_LOAD_MATRIX, 4, 2, values);
    access->immediate = address.offset;
    access->variant = address.space | count << MATRIX_COUNT_SHIFT;
    if (stores)
        return;
    memcpy(words, access->operands, 4 * sizeof *words);
    for (unsigned i = 0; transposed && i < count; i++)
        words[i] = transpose(l, words[i]);
    write_fragments(l, count, words);
}

/* OP_MMA sums in 32 bits, so f16 accumulators are widened before it and rounded after. */
static void read_accumulators(struct lowering *l, enum type type, unsigned count, uint32_t words[4])
{
    if (type != TYPE_F16) {
        read_fragments(l, 3, count, type, words);
        return;
    }
    uint32_t pairs[2];
    read_fragments(l, 3, 2, TYPE_B32, pairs);
    for (unsigned i = 0; i < 4; i++) {
        uint32_t half = extract_field(l, pairs[i / 2], 16 * (i % 2), 16, false);
        words[i] = emit_word(l, OP_F32_FROM_F16, 0, VALUES(half));
    }
}

static void write_accumulators(struct lowering *l, enum type type, unsigned count,
                               uint32_t words[4])
{
    if (type != TYPE_F16) {
        write_fragments(l, count, words);
        return;
    }
    for (unsigned i = 0; i < 4; i++)
        words[i] = emit_word(l, OP_F16_FROM_F32, 0, VALUES(words[i]));
    write_fragments(
        l, VALUES(binary(l, OP_PACK, words[0], words[1]), binary(l, OP_PACK, words[2], words[3])));
}

/* OP_MMA's sources. */
struct fragments {
    uint32_t factors[6]; /* four of A, two of B */
    uint32_t sums[4];
};

static void add_products(struct lowering *l, union options options, struct fragments *fragments)
{
    uint32_t values[10];
    memcpy(values, fragments, sizeof values);
    struct instruction *multiply = emit(l, OP_MMA, 4, COUNT_OF(values), values);
    multiply->immediate = options.word;
    /* Products of f16 are never subnormal in f32, but those of the wider formats can be. */
    multiply->mode =
        options.type == TYPE_BF16 || options.type == TYPE_TF32 ? MODE_EXACT : MODE_ANY_NEAREST;
    memcpy(fragments->sums, multiply->operands, sizeof fragments->sums);
}

static uint32_t byte_as_half(struct lowering *l, uint32_t bytes, unsigned place, enum type type)
{
    union options options = {.type = TYPE_F16, .source = type};
    return scalar(l, SCALAR_CONVERT, options,
                  WIDE_VALUES(word(extract_field(l, bytes, 8 * place, 8, false))))
        .low;
}

/* Every 8-bit float is an f16. Each of two rounds takes two of the bytes in every word. */
static void add_8_bit_products(struct lowering *l, union options options,
                               struct fragments *fragments)
{
    const struct fragments given = *fragments;
    for (unsigned place = 0; place < 4; place += 2) {
        for (unsigned i = 0; i < COUNT_OF(given.factors); i++) {
            enum type type = i < 4 ? options.type : options.source;
            uint32_t low = byte_as_half(l, given.factors[i], place, type);
            fragments->factors[i] =
                binary(l, OP_PACK, low, byte_as_half(l, given.factors[i], place + 1, type));
        }
        add_products(
            l, (union options){.type = TYPE_F16, .source = TYPE_F16, .detail = options.detail},
            fragments);
    }
}

/* The products of one instruction cannot overflow by themselves. */
static void add_saturating(struct lowering *l, union options options, struct fragments *fragments)
{
    const struct fragments given = *fragments;
    memset(fragments->sums, 0, sizeof fragments->sums);
    add_products(l, options, fragments);
    for (unsigned i = 0; i < COUNT_OF(given.sums); i++) {
        struct value products = extend(l, word(fragments->sums[i]), TYPE_S32);
        struct value sum =
            binary64(l, OP_ADD64, products, extend(l, word(given.sums[i]), TYPE_S32));
        union options narrowing = {.type = TYPE_S32, .source = TYPE_S64, .saturate = true};
        fragments->sums[i] = scalar(l, SCALAR_CONVERT, narrowing, WIDE_VALUES(sum)).low;
    }
}

static void lower_multiply(struct lowering *l, int unused)
{
    static const struct {
        unsigned rows, depth;
    } shapes[] = {{16, 4}, {16, 8}, {16, 16}, {16, 32}, {8, 16}};
    gather_warp(l);
    need_one_of(l, "row");
    need_one_of(l, "col");
    int shape = need_one_of(l, "m16n8k4 m16n8k8 m16n8k16 m16n8k32 m8n8k16");
    enum type a =
        need_type(l, 1, shapes[shape].rows == 8 ? "s8 u8" : "f16 bf16 tf32 e4m3 e5m2 s8 u8");
    bool is_fp8 = a == TYPE_E4M3 || a == TYPE_E5M2;
    enum type b = need_type(l, 2,
                            is_fp8             ? "e4m3 e5m2"
                            : type_is_float(a) ? ptx_types[a].name
                                               : "s8 u8");
    bool saturates = !type_is_float(a) && take(l, "satfinite");
    const char *sums = a == TYPE_F16 || is_fp8 ? "f16 f32" : type_is_float(a) ? "f32" : "s32";
    enum type d = need_type(l, 0, sums), c = need_type(l, 3, sums);
    unsigned b_words = shapes[shape].depth * type_bits(a) / 128, tiles = shapes[shape].rows / 8;
    if (b_words < 1 || b_words > 2 || l->statement.modifier_count) {
        reject(l);
        return;
    }
    need_operands(l, 4);
    struct fragments fragments = {0};
    read_fragments(l, 1, tiles * b_words, TYPE_B32, fragments.factors);
    read_fragments(l, 2, b_words, TYPE_B32, fragments.factors + 4);
    read_accumulators(l, c, 2 * tiles, fragments.sums);
    union options options = {.type = a, .source = b, .detail = b_words};
    if (is_fp8)
        add_8_bit_products(l, options, &fragments);
    else if (saturates)
        add_saturating(l, options, &fragments);
    else
        add_products(l, options, &fragments);
    write_accumulators(l, d, 2 * tiles, fragments.sums);
}

const struct opcode matrix_opcodes[] = {
    {"mma", lower_multiply, 0},
    {"ldmatrix", lower_matrix_access, false},
    {"stmatrix", lower_matrix_access, true},
    {"movmatrix", lower_move_matrix, 0},
    {0},
};
