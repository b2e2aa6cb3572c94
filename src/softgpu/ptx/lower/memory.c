/* Loads, stores, atomics and address spaces. Global and constant addresses are generic already. */
#include "softgpu/ptx/lower/lower.h"

#define SCOPES "cta cluster gpu sys"
#define ORDERS "volatile relaxed acquire release acq_rel mmio"
#define CACHE_HINTS                                                                           \
    "weak ca cg cs lu cv wb wt L1::evict_normal L1::evict_unchanged L1::evict_first "         \
    "L1::evict_last L1::no_allocate L2::evict_normal L2::evict_first L2::evict_last L2::64B " \
    "L2::128B L2::256B"

enum {
    PIECE_BYTES = 16, /* the most that one operation moves */
    MAX_ACCESS_BYTES = 2 * PIECE_BYTES
};

enum space take_space(struct lowering *l)
{
    if (take(l, "shared::cta shared::cluster"))
        return SPACE_SHARED;
    if (take(l, "param::entry param::func"))
        return SPACE_PARAM;
    return SPACE_GLOBAL + take_one_of(l, "global const shared local param");
}

static uint32_t window_of(enum space space)
{
    return space == SPACE_SHARED ? WINDOW_SHARED : space == SPACE_LOCAL ? WINDOW_LOCAL : 0;
}

static struct value address_base(struct lowering *l, struct token name, enum space *space)
{
    struct symbol symbol;
    bool declared = find_symbol(l, name, &symbol);
    if (declared && symbol.space == SPACE_REGISTER)
        return (struct value){symbol.start, type_bits(symbol.type) == 64 ? symbol.start + 1 : 0};
    struct value base = address_of_name(l, name, space);
    if (declared && symbol.in_frame)
        *space = SPACE_LOCAL;
    return base;
}

struct address read_address(struct lowering *l, const struct operand *operand, enum space space)
{
    struct address address = {0};
    if (operand->kind != OPERAND_ADDRESS)
        lex_fail(&l->lexer, "expected an address in brackets");
    else if (operand->name.length)
        address.base = address_base(l, operand->name, &space);
    int64_t offset = (int64_t)operand->literal.bits;
    if (offset > -(int64_t)GIB && offset < (int64_t)GIB)
        address.offset = (int32_t)offset;
    else
        address.base = binary64(l, OP_ADD64, address.base, constant64(l, offset));
    if (window_of(space)) {
        address.space = space;
        address.base.high = 0;
    }
    return address;
}

void emit_load(struct lowering *l, struct address address, unsigned bytes, uint32_t words[4])
{
    unsigned count = (bytes + 3) / 4;
    struct instruction *load = emit(l, OP_LOAD1 + __builtin_ctz(bytes), count,
                                    VALUES(address.base.low, address.base.high));
    load->immediate = address.offset;
    load->variant = address.space;
    memcpy(words, load->operands, count * sizeof *words);
}

void emit_store(struct lowering *l, struct address address, unsigned bytes, const uint32_t words[4])
{
    uint32_t values[] = {address.base.low, address.base.high, words[0],
                         words[1],         words[2],          words[3]};
    struct instruction *store =
        emit(l, OP_STORE1 + __builtin_ctz(bytes), 0, 2 + (bytes + 3) / 4, values);
    store->immediate = address.offset;
    store->variant = address.space;
}

/* Returns how many elements move. Every access is ordered, since the host's are. */
static unsigned take_access(struct lowering *l, enum type type, unsigned operands)
{
    if (take(l, ORDERS))
        emit(l, OP_POLL, 0, 0, NULL);
    ignore_modifiers(l, ORDERS " " SCOPES " " CACHE_HINTS);
    need_operands(l, operands + take(l, "L2::cache_hint"));
    unsigned count = 1U << (1 + take_one_of(l, "v2 v4 v8"));
    if (type != TYPE_PRED && count * type_bits(type) / 8 <= MAX_ACCESS_BYTES)
        return count;
    reject(l);
    return 1;
}

/* A kernel's own parameters, when named, cannot change or fault, so they need no load. */
static bool read_parameter(struct lowering *l, const struct operand *operand, unsigned bytes,
                           uint32_t *words)
{
    struct symbol symbol;
    if (operand->kind != OPERAND_ADDRESS || !find_symbol(l, operand->name, &symbol) ||
        symbol.space != SPACE_PARAM || symbol.in_frame)
        return false;
    uint64_t offset = symbol.start + operand->literal.bits;
    if (!range_within(offset, bytes, 0, l->program->info.parameter_bytes) || offset % bytes)
        return false;
    for (unsigned i = 0; i < bytes; i += 4)
        words[i / 4] = emit_word(l, OP_PARAMETER, (uint32_t)offset + i, 0, NULL);
    words[0] = extract_field(l, words[0], 0, 8 * bytes, false);
    return true;
}

/* The second piece of a longest access. It is made to fault unless the whole is aligned. */
static struct address second_piece(struct lowering *l, struct address address)
{
    uint32_t start = with_constant(l, OP_ADD, address.base.low, (uint32_t)address.offset);
    uint32_t stray = extract_field(l, start, __builtin_ctz(PIECE_BYTES), 1, false);
    address.base.low = binary(l, OP_XOR, address.base.low, stray);
    address.offset += PIECE_BYTES;
    return address;
}

static void load_pieces(struct lowering *l, struct address address, unsigned bytes, uint32_t *words,
                        enum access_kind kind)
{
    for (unsigned at = 0; at < bytes; at += PIECE_BYTES) {
        emit_load(l, at ? second_piece(l, address) : address, min_u64(bytes, PIECE_BYTES),
                  words + at / 4);
        last_emitted(l)->access = kind;
    }
}

static void store_pieces(struct lowering *l, struct address address, unsigned bytes,
                         const uint32_t *words, enum access_kind kind)
{
    for (unsigned at = 0; at < bytes; at += PIECE_BYTES) {
        emit_store(l, at ? second_piece(l, address) : address, min_u64(bytes, PIECE_BYTES),
                   words + at / 4);
        last_emitted(l)->access = kind;
    }
}

static void lower_load(struct lowering *l, int unused)
{
    const struct operand *operands = l->statement.operands;
    enum type type = need_type(l, 0, NULL);
    enum space space = take_space(l);
    bool unchanging = take(l, "nc");
    unsigned count = take_access(l, type, 2), bits = type_bits(type);
    uint32_t words[MAX_ACCESS_BYTES / 4 + 1] = {0};
    if (!read_parameter(l, &operands[1], count * bits / 8, words))
        load_pieces(l, read_address(l, &operands[1], space), count * bits / 8, words,
                    unchanging ? ACCESS_UNCHANGING : ACCESS_ANY);
    for (unsigned i = 0; i < count; i++) {
        struct value value = {words[i * bits / 32], words[i * bits / 32 + 1]};
        if (count > 1)
            value.low = extract_field(l, value.low, i * bits % 32, bits, false);
        write_operand(l, element_of(l, &operands[0], i, count), type, value);
    }
}

static void lower_store(struct lowering *l, int unused)
{
    const struct operand *operands = l->statement.operands;
    enum type type = need_type(l, 0, NULL);
    enum space space = take_space(l);
    unsigned count = take_access(l, type, 2), bits = type_bits(type);
    if (type == TYPE_S8 || type == TYPE_S16)
        type += TYPE_U8 - TYPE_S8;
    uint32_t words[MAX_ACCESS_BYTES / 4] = {0};
    for (unsigned i = 0; i < count; i++) {
        struct value value = read_operand(l, element_of(l, &operands[1], i, count), type);
        uint32_t *whole = &words[i * bits / 32];
        unsigned start = i * bits % 32;
        *whole = start ? binary(l, OP_OR, *whole, with_constant(l, OP_SHL, value.low, start))
                       : value.low;
        if (bits == 64)
            whole[1] = value.high;
    }
    if (space == SPACE_CONST)
        reject(l);
    store_pieces(l, read_address(l, &operands[0], space), count * bits / 8, words,
                 space == SPACE_GLOBAL ? ACCESS_GLOBAL : ACCESS_ANY);
}

struct value flat_address(struct lowering *l, struct address address)
{
    struct value at = binary64(l, OP_ADD64, address.base, constant64(l, (int64_t)address.offset));
    return window_of(address.space) ? (struct value){at.low, constant(l, window_of(address.space))}
                                    : at;
}

struct value emit_atomic(struct lowering *l, struct address address, union options options,
                         struct value b, struct value c)
{
    struct value at = flat_address(l, address);
    struct value old =
        emit_wide(l, OP_ATOMIC, VALUES(at.low, at.high, b.low, b.high, c.low, c.high));
    struct instruction *atomic = last_emitted(l);
    atomic->immediate = options.word;

    atomic->mode = options.type == TYPE_F64 ? MODE_EXACT : MODE_ANY_NEAREST;
    return old;
}

static void lower_atomic(struct lowering *l, int returns)
{
    const struct operand *operands = l->statement.operands;
    union options options = {.detail = need_one_of(l, "add min max and or xor inc dec exch cas")};
    enum type type =
        need_type(l, 0,
                  options.detail <= COMBINE_MAX ? "u32 s32 u64 s64 f16 f16x2 bf16 bf16x2 f32 f64"
                                                : "b16 b32 b64 u32");
    enum space space = take_space(l);
    bool swaps = options.detail == COMBINE_SWAP_IF_EQUAL;
    unsigned count = take_access(l, type, 2 + returns + swaps);
    options.type = type;
    options.flush = !take(l, "noftz") && type == TYPE_F32;
    emit(l, OP_POLL, 0, 0, NULL);
    struct address address = read_address(l, &operands[returns], space);
    struct value old[8];
    for (unsigned i = 0; i < count; i++, address.offset += (int32_t)type_bits(type) / 8) {
        struct value b = read_operand(l, element_of(l, &operands[returns + 1], i, count), type);
        old[i] =
            emit_atomic(l, address, options, b, swaps ? source(l, returns + 2, type) : word(0));
    }
    for (unsigned i = 0; returns && i < count; i++)
        write_operand(l, element_of(l, &operands[0], i, count), type, old[i]);
}

static void lower_convert_address(struct lowering *l, int unused)
{
    bool from_generic = take(l, "to");
    enum type type = need_type(l, 0, "u64");
    uint32_t window = window_of(take_space(l));
    need_operands(l, 2);
    struct value address = source(l, 1, type);
    if (window)
        address.high = from_generic ? 0 : constant(l, window);
    result(l, type, address);
}

static void lower_is_in_space(struct lowering *l, int unused)
{
    enum space space = take_space(l);
    need_operands(l, 2);
    struct value address = source(l, 1, TYPE_U64);
    if (space == SPACE_GENERIC || space == SPACE_CONST)
        reject(l);
    else if (space == SPACE_GLOBAL)
        result(l, TYPE_PRED, word(with_constant(l, OP_LESS_U, address.high, WINDOW_SHARED)));
    else
        result(l, TYPE_PRED,
               word(with_constant(l, OP_EQUAL, address.high,
                                  space == SPACE_PARAM ? WINDOW_PARAM : window_of(space))));
}

static void lower_fence(struct lowering *l, int unused)
{
    ignore_modifiers(l, "sc gl proxy alias async mbarrier_init " ORDERS " " SCOPES);
    take_space(l);
    need_operands(l, 0);
    emit(l, OP_FENCE, 0, 0, NULL);
}

static void lower_prefetch(struct lowering *l, int unused)
{
    ignore_modifiers(l, "L1 L2 " CACHE_HINTS);
    need_operands(l, 1);
    read_address(l, &l->statement.operands[0], take_space(l));
}

/* A policy is opaque, and only ever a hint to caches that this device lacks. */
static void lower_create_policy(struct lowering *l, int unused)
{
    need_one_of(l, "fractional range cvt");
    ignore_modifiers(l, "global L2 L2::evict_unchanged " CACHE_HINTS);
    result(l, need_type(l, 0, "b64"), word(0));
}

const struct opcode memory_opcodes[] = {
    {"ld", lower_load, 0},
    {"st", lower_store, 0},
    {"cvta", lower_convert_address, 0},
    {"ldu", lower_load, 0},
    {"atom", lower_atomic, true},
    {"red", lower_atomic, false},

    {"isspacep", lower_is_in_space, 0},
    {"fence", lower_fence, 0},
    {"membar", lower_fence, 0},
    {"prefetch", lower_prefetch, 0},
    {"prefetchu", lower_prefetch, 0},
    {"createpolicy", lower_create_policy, 0},
    {0},
};
