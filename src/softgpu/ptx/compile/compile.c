#include "softgpu/ptx/compile/compile.h"

#include <stdlib.h>

#include "softgpu/ptx/lower/lower.h"
#include "softgpu/ptx/run/machine.h"

void *program_array(struct program *program, size_t count, size_t size)
{
    void *array = program->lexer->status == PTX_OK ? calloc(count + 1, size) : NULL;
    if (!array)
        lex_out_of_memory(program->lexer);
    return array;
}

void compact_code(struct program *program)
{
    uint32_t kept = 0;
    FOR_EACH_INSTRUCTION (instruction, program->code)
        if (instruction->code != DROPPED)
            program->code.items[kept++] = *instruction;
    program->code.count = kept;
}

static void optimise(struct program *program)
{
    propagate_copies(program);
    simplify(program);
    propagate_copies(program);
    drop_overwritten(program);
    drop_dead_code(program);
    fuse(program);
    drop_dead_code(program);
    hoist_invariants(program, false);
    coalesce_moves(program);
    shorten_exits(program);
}

/* Moves what the program knows about the kernel into it. */
static void describe(struct ptx_kernel *kernel, struct program *program,
                     const struct ptx_module *module, struct token name)
{
    static atomic_uint_fast64_t kernels_made;
    kernel->serial = ++kernels_made;
    kernel->module = module;
    /* It has an entry for each of the module's kernels, so not all of them can keep one. */
    if (program->calls)
        kernel->entry_blocks = program->entry_blocks;
    else
        free(program->entry_blocks);
    kernel->dynamic_shared_start = program->dynamic_shared_start;
    kernel->stack_bytes = program->calls ? STACK_BYTES : 0;
    kernel->info = program->info;
    kernel->info.parameters = program->parameters.items;
    kernel->info.parameter_count = program->parameters.count;
    kernel->info.constant_bytes = (uint32_t)module->constant_bytes;
    kernel->info.target = module->target;
    kernel->info.name = strndup(name.text, name.length);
    if (!kernel->info.name)
        lex_out_of_memory(program->lexer);
}

static void build(struct lowering *lowering, const struct module_item *item,
                  struct ptx_kernel *kernel)
{
    const struct ptx_module *module = lowering->module;
    struct program program = {.lexer = &lowering->lexer};
    lowering->program = &program;
    lower_kernel(lowering, item);
    lowering->program = NULL;
    if (module->options & PTX_UNOPTIMISED)
        hoist_invariants(&program, true);
    else
        optimise(&program);
    mark_unobserved_stores(&program);
    mark_polling_loops(&program);

    struct allocation allocation = {0};
    if (allocate_rows(&program, &allocation))
        assemble(&program, &allocation, choose_cpu(module->options), kernel);
    describe(kernel, &program, module, item->declaration.name);
    free(allocation.rows);
    free(program.code.items);
    free(program.setup[0].items);
    free(program.setup[1].items);
}

static void compiled_kernel_free(struct ptx_kernel *kernel)
{
    if (!kernel)
        return;
    free((void *)kernel->info.name);
    free((void *)kernel->info.parameters);
    free(kernel->ops);
    free(kernel->facts);
    free(kernel->blocks);
    free(kernel->entry_blocks);
    free(kernel);
}

/* Lowers, optimises and assembles the item. The module owns the kernel that it is given. */
static enum ptx_status compile_kernel(const struct ptx_module *module, struct module_item *item,
                                      struct error *error)
{
    struct lowering *lowering = calloc(1, sizeof *lowering);
    struct ptx_kernel *kernel = calloc(1, sizeof *kernel);
    enum ptx_status status = PTX_OUT_OF_MEMORY;
    if (lowering && kernel) {
        lowering->module = module;
        lex_start(&lowering->lexer, module->text, item->definition, error);
        build(lowering, item, kernel);
        status = lowering->lexer.status;
    } else {
        fail(error, "the host is out of memory");
    }
    free(lowering);
    if (status == PTX_OK)
        item->kernel = kernel;
    else
        compiled_kernel_free(kernel);
    return status;
}

enum ptx_status ptx_module_kernel(struct ptx_module *module, const char *name,
                                  const struct ptx_kernel **kernel, struct error *error)
{
    struct module_item *item = module_find_item(module, name);
    if (!item || !item->entry || item->external) {
        fail(error, "the module has no kernel named %s", name);
        return PTX_NOT_FOUND;
    }
    enum ptx_status status = item->kernel ? PTX_OK : compile_kernel(module, item, error);
    *kernel = item->kernel;
    return status;
}

void ptx_module_free(struct ptx_module *module)
{
    if (!module)
        return;
    for (uint32_t i = 0; i < module->items.count; i++)
        compiled_kernel_free(module->items.items[i].kernel);
    module_free_index(module);
}

const struct ptx_kernel_info *ptx_kernel_info(const struct ptx_kernel *kernel)
{
    return &kernel->info;
}
