/*
 * Gives each value a row, and reuses rows as lives end. Brief values never share with lasting
 * ones, because they are written in all lanes, even those that are waiting in another block.
 */
#include <stdlib.h>

#include "softgpu/ptx/compile/compile.h"
#include "softgpu/ptx/run/machine.h"

enum {
    SCRATCH_ROWS = 4
};

struct pool {
    uint16_t free[MAX_ROWS];
    uint32_t free_count, used, peak;
};

/* Lists, ended by zero, of the values whose lives start or end at an instruction. */
struct events {
    uint32_t starting, ending;
};

struct allocator {
    struct program *program;
    const struct life *lives;
    uint32_t *rows;
    struct events *at, *next; /* by position; by value */
    struct pool pools[2];     /* brief, lasting */
};

static uint32_t take_row(struct pool *pool)
{
    if (pool->free_count)
        return pool->free[--pool->free_count];
    pool->peak = (uint32_t)max_u64(pool->peak, pool->used + 1);
    return pool->used++;
}

static void list_events(struct allocator *a)
{
    for (uint32_t value = 1; value < a->program->value_count; value++) {
        const struct life *life = &a->lives[value];
        if (!life->definitions)
            continue;
        a->next[value] = (struct events){a->at[life->first].starting, a->at[life->last].ending};
        a->at[life->first].starting = a->at[life->last].ending = value;
    }
}

/* A function saves the lasting rows that it uses, so the next one can start from the first again.
 */
static void end_function(struct allocator *a, uint32_t start, uint32_t end)
{
    struct instruction *code = a->program->code.items;
    for (uint32_t i = start; i < end; i++)
        if (code[i].code == OP_ENTER || code[i].code == OP_LEAVE)
            code[i].variant = (uint16_t)a->pools[true].used;
    a->pools[true].used = a->pools[true].free_count = 0;
}

static void scan(struct allocator *a)
{
    uint32_t count = a->program->code.count, function_start = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (i + 1 < count && a->program->code.items[i + 1].code == OP_ENTER) {
            end_function(a, function_start, i);
            function_start = i;
        }
        for (uint32_t value = a->at[i].starting; value; value = a->next[value].starting)
            a->rows[value] = take_row(&a->pools[a->lives[value].lasting]);
        for (uint32_t value = a->at[i].ending; value; value = a->next[value].ending) {
            struct pool *pool = &a->pools[a->lives[value].lasting];
            if (pool->free_count < MAX_ROWS)
                pool->free[pool->free_count++] = (uint16_t)a->rows[value];
        }
    }
    end_function(a, function_start, count);
}

/* A value that nothing defines is left with row 0, which holds zero. */
static void lay_out(struct allocator *a, struct allocation *allocation)
{
    uint32_t hoisted = 0;
    for (unsigned level = 0; level < 2; level++) {
        FOR_EACH_INSTRUCTION (instruction, a->program->setup[level])
            for (unsigned i = 0; i < instruction->results; i++)
                a->rows[instruction->operands[i]] = hoisted++;
        allocation->setup_rows[level] = hoisted;
    }
    allocation->first_scratch = hoisted + a->pools[false].peak;
    allocation->first_lasting = allocation->first_scratch + SCRATCH_ROWS;
    allocation->count = allocation->first_lasting + a->pools[true].peak;
    for (uint32_t value = 0; value < a->program->value_count; value++)
        if (a->lives[value].definitions)
            a->rows[value] += a->lives[value].lasting ? allocation->first_lasting : hoisted;
    if (allocation->count > MAX_ROWS)
        lex_fail(a->program->lexer,
                 "the kernel needs %u registers at once, and the software device has %d",
                 allocation->count, MAX_ROWS);
}

bool allocate_rows(struct program *program, struct allocation *allocation)
{
    struct life *lives = analyse_lives(program);
    struct allocator a = {
        .program = program,
        .lives = lives,
        .rows = program_array(program, program->value_count, sizeof *a.rows),
        .at = program_array(program, program->code.count, sizeof *a.at),
        .next = program_array(program, program->value_count, sizeof *a.next),
    };
    if (lives && a.rows && a.at && a.next) {
        list_events(&a);
        scan(&a);
        lay_out(&a, allocation);
    }
    allocation->rows = a.rows;
    free(lives);
    free(a.at);
    free(a.next);
    return program->lexer->status == PTX_OK;
}
