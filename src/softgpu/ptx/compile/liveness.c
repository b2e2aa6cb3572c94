/* Finds each value's life by walking back from its uses to its definitions. */
#include <stdlib.h>

#include "softgpu/ptx/compile/compile.h"

/* Bounds the time that a hostile kernel can take. */
#define MAX_STEPS (UINT64_C(1) << 28)

/* A list of blocks. Lists are named by their first link's index plus one. */
struct link {
    uint32_t block, next;
};

struct block {
    uint32_t first, last, predecessors;
    uint32_t defines, visited; /* the value being walked, plus one */
};

struct mentions {
    uint32_t definers, readers; /* the latter read it before they write it */
    uint32_t latest_block;      /* plus one */
};

struct analysis {
    struct program *program;
    struct life *lives;
    struct block *blocks;
    struct mentions *mentions;
    uint32_t *pending;
    ARRAY(struct link) links;
    uint64_t steps;
};

static void prepend(struct analysis *a, uint32_t *list, uint32_t block)
{
    if (*list && a->links.items && a->links.items[*list - 1].block == block)
        return;
    if (APPEND(a->program->lexer, a->links, (struct link){block, *list}))
        *list = a->links.count;
}

static void touch(struct life *life, uint32_t position)
{
    if (!life->used || position < life->first)
        life->first = position;
    if (position > life->last)
        life->last = position;
    life->used = true;
}

static void note_operands(struct analysis *a, const struct instruction *instruction,
                          uint32_t position, uint32_t block)
{
    for (unsigned i = instruction->results + instruction->sources; i-- > 0;) {
        uint32_t value = instruction->operands[i];
        struct mentions *mentions = &a->mentions[value];
        touch(&a->lives[value], position);
        if (i < instruction->results) {
            a->lives[value].definitions++;
            prepend(a, &mentions->definers, block);
        } else if (mentions->latest_block != block + 1) {
            prepend(a, &mentions->readers, block);
        }
        mentions->latest_block = block + 1;
    }
}

static void scan(struct analysis *a)
{
    const struct instruction *code = a->program->code.items;
    uint32_t block = 0;
    for (uint32_t i = 0; i < a->program->code.count; i++) {
        if (code[i].code == OP_LABEL) {
            if (i && code[i - 1].code < OP_JUMP)
                prepend(a, &a->blocks[code[i].immediate].predecessors, block);
            block = code[i].immediate;
            a->blocks[block].first = i;
        } else if (code[i].code == OP_BRANCH || code[i].code == OP_JUMP) {
            prepend(a, &a->blocks[code[i].immediate].predecessors, block);
        }
        a->blocks[block].last = i;
        note_operands(a, &code[i], i, block);
    }
}

static void walk_back(struct analysis *a, uint32_t value)
{
    const struct link *links = a->links.items;
    struct life *life = &a->lives[value];
    uint32_t stamp = value + 1, count = 0;
    life->lasting = true;
    for (uint32_t i = a->mentions[value].definers; i; i = links[i - 1].next)
        a->blocks[links[i - 1].block].defines = stamp;
    for (uint32_t i = a->mentions[value].readers; i; i = links[i - 1].next) {
        a->blocks[links[i - 1].block].visited = stamp;
        a->pending[count++] = links[i - 1].block;
    }
    while (count) {
        const struct block *block = &a->blocks[a->pending[--count]];
        touch(life, block->first);
        life->undefined |= !block->predecessors;
        for (uint32_t i = block->predecessors; i; i = links[i - 1].next, a->steps++) {
            struct block *before = &a->blocks[links[i - 1].block];
            touch(life, before->last);
            if (before->defines != stamp && before->visited != stamp) {
                before->visited = stamp;
                a->pending[count++] = links[i - 1].block;
            }
        }
    }
}

struct life *analyse_lives(struct program *program)
{
    struct analysis a = {
        .program = program,
        .lives = program_array(program, program->value_count, sizeof *a.lives),
        .blocks = program_array(program, program->block_count, sizeof *a.blocks),
        .mentions = program_array(program, program->value_count, sizeof *a.mentions),
        .pending = program_array(program, program->block_count, sizeof *a.pending),
    };
    if (a.lives && a.blocks && a.mentions && a.pending) {
        scan(&a);
        for (uint32_t value = 1; value < program->value_count && a.steps < MAX_STEPS; value++)
            if (a.links.items && a.mentions[value].readers && a.lives[value].definitions)
                walk_back(&a, value);
    }
    if (a.steps >= MAX_STEPS)
        lex_fail(program->lexer, "the kernel is too large for the software device");
    free(a.blocks);
    free(a.mentions);
    free(a.pending);
    free(a.links.items);
    if (program->lexer->status == PTX_OK)
        return a.lives;
    free(a.lives);
    return NULL;
}
