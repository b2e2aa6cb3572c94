#include "guest/cudart/registry.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/range_map.h"
#include "guest/cudart/entry.h"

/* What a fatbin or a symbol has become in one context. */
struct binding {
    struct binding *next;
    uint64_t context;
    CUdevice device;
    void *value; /* a module, a function or an address; NULL while a module is loading */
    size_t size;
};

struct fatbin {
    struct list link;
    const void *wrapper;
    struct symbol *symbols;
    struct binding *modules;
    unsigned users; /* calls that need it, and may be without the lock */
};

struct symbol {
    struct range key;
    struct symbol *next;
    struct fatbin *fatbin;
    const char *name;
    bool is_function;
    struct binding *bindings;
    struct buffer settings; /* of a kernel */
    /* Guards the settings while they go to the host. The bindings change under both locks. */
    pthread_mutex_t setting;
};

/* Every launch takes it, so it is never held across a call of the driver. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t use_ended = PTHREAD_COND_INITIALIZER;
static unsigned users; /* of all fatbins */
static struct list fatbins = {&fatbins, &fatbins};
static struct range_map symbols;
static bool is_abandoned;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* Keeps it and its symbols registered, though another thread exits. Both need the lock. */
static void begin_use(struct fatbin *fatbin)
{
    fatbin->users++, users++;
}

static void end_use(struct fatbin *fatbin)
{
    fatbin->users--, users--;
    pthread_cond_broadcast(&use_ended);
}

/* What another thread was changing at a fork cannot be trusted, even to unregister it at exit. */
static void recover_in_child(void)
{
    if (pthread_mutex_trylock(&lock) || users) {
        is_abandoned = true;
        list_init(&fatbins);
        symbols = (struct range_map){0};
    }
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* A fork that held the lock could wait, in another library's handler, for a thread that launches.
 */
static void guard_forks(void)
{
    pthread_atfork(NULL, NULL, recover_in_child);
}

void **bare___cudaRegisterFatBinary(void *wrapper)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    struct fatbin *fatbin = malloc(sizeof *fatbin);
    if (!fatbin)
        return NULL;
    *fatbin = (struct fatbin){.wrapper = wrapper};
    take_lock();
    list_append(&fatbins, &fatbin->link);
    drop_lock();
    return (void **)fatbin;
}

void bare___cudaRegisterFatBinaryEnd(void **fatbin)
{
    /* Symbols are usable as soon as they are registered. */
    (void)fatbin;
}

/* Out of memory, a symbol stays unknown, and its use gives an error. */
static void add_symbol(struct fatbin *fatbin, const void *host, const char *name, bool is_function)
{
    struct symbol *symbol = fatbin && host ? malloc(sizeof *symbol) : NULL;
    if (!symbol)
        return;
    take_lock();
    /* The linker merges a template's copies, and each of their fatbins holds the same kernel. */
    if (range_map_at(&symbols, (uintptr_t)host)) {
        free(symbol);
    } else {
        *symbol = (struct symbol){.key = {.start = (uintptr_t)host, .size = 1},
                                  .next = fatbin->symbols,
                                  .fatbin = fatbin,
                                  .name = name,
                                  .is_function = is_function,
                                  .setting = PTHREAD_MUTEX_INITIALIZER};
        fatbin->symbols = symbol;
        range_map_insert(&symbols, &symbol->key);
    }
    drop_lock();
}

void bare___cudaRegisterFunction(void **fatbin, const void *host_function, void *device_function,
                                 const char *name, int thread_limit, void *thread, void *block,
                                 void *block_shape, void *grid_shape, void *warp_size)
{
    (void)device_function, (void)thread_limit, (void)thread, (void)block;
    (void)block_shape, (void)grid_shape, (void)warp_size;
    add_symbol((struct fatbin *)fatbin, host_function, name, true);
}

void bare___cudaRegisterVar(void **fatbin, const void *host_variable, void *device_variable,
                            const char *name, int is_extern, size_t size, int is_constant,
                            int is_global)
{
    (void)device_variable, (void)is_extern, (void)size, (void)is_constant, (void)is_global;
    add_symbol((struct fatbin *)fatbin, host_variable, name, false);
}

static void free_bindings(struct binding *binding, bool are_modules)
{
    for (struct binding *next; binding; binding = next) {
        next = binding->next;
        if (are_modules)
            extension()->discard_module(binding->value);
        free(binding);
    }
}

void bare___cudaUnregisterFatBinary(void **handle)
{
    struct fatbin *fatbin = (struct fatbin *)handle;
    if (!fatbin || is_abandoned)
        return;
    take_lock();
    while (fatbin->users)
        pthread_cond_wait(&use_ended, &lock);
    list_remove(&fatbin->link);
    for (struct symbol *symbol = fatbin->symbols, *next; symbol; symbol = next) {
        next = symbol->next;
        range_map_remove(&symbols, &symbol->key);
        free_bindings(symbol->bindings, false);
        buffer_free(&symbol->settings);
        free(symbol);
    }
    drop_lock();
    /* A library may be closed while a capture forbids its modules' unloading. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool is_relaxed = fatbin->modules && cuThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS;
    free_bindings(fatbin->modules, true);
    if (is_relaxed)
        cuThreadExchangeStreamCaptureMode(&mode);
    free(fatbin);
}

static bool recall(const struct binding *known, struct binding *wanted)
{
    while (known && known->context != wanted->context)
        known = known->next;
    if (known)
        *wanted = *known;
    return known;
}

static CUresult remember(struct binding **list, const struct binding *binding)
{
    struct binding *copy = malloc(sizeof *copy);
    if (!copy)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *copy = *binding;
    copy->next = *list;
    *list = copy;
    return CUDA_SUCCESS;
}

static void forget(struct binding **list, struct binding *binding)
{
    while (*list != binding)
        list = &(*list)->next;
    *list = binding->next;
    free(binding);
}

static CUresult load(struct fatbin *fatbin, struct binding *module)
{
    module->value = NULL;
    if (remember(&fatbin->modules, module) != CUDA_SUCCESS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct binding *kept = fatbin->modules;
    drop_lock();
    CUresult status = cuModuleLoadFatBinary((CUmodule *)&module->value, fatbin->wrapper);
    take_lock();
    kept->value = module->value;
    if (status != CUDA_SUCCESS)
        forget(&fatbin->modules, kept);
    return status;
}

/* Called with the lock, which it gives up. It waits only for the same load in the same context. */
static CUresult need_module(struct fatbin *fatbin, struct binding *module)
{
    begin_use(fatbin);
    bool is_known;
    while ((is_known = recall(fatbin->modules, module)) && !module->value)
        pthread_cond_wait(&use_ended, &lock);
    CUresult status = is_known ? CUDA_SUCCESS : load(fatbin, module);
    end_use(fatbin);
    return status;
}

/* With lazy loading off. One that fails is tried again, and reported, if it is ever used. */
static void load_everything(uint64_t context)
{
    for (struct list *link = fatbins.next; link != &fatbins; link = link->next)
        need_module((struct fatbin *)link, &(struct binding){.context = context});
}

static CUresult pass_on(const struct kernel_setting *setting, const struct binding *binding)
{
    return setting->device == binding->device
               ? extension()->inherit_setting(binding->value, setting->which, setting->value)
               : CUDA_SUCCESS;
}

static CUresult bind(struct symbol *symbol, struct binding *binding)
{
    take_lock();
    if (!extension()->shortcut_is_on(SHORTCUT_LAZY_LOAD))
        load_everything(binding->context);
    struct binding module = {.context = binding->context};
    CUresult status = need_module(symbol->fatbin, &module);
    drop_lock();
    if (status != CUDA_SUCCESS)
        return status;
    CUdeviceptr address = 0;
    if (symbol->is_function) {
        status = cuModuleGetFunction((CUfunction *)&binding->value, module.value, symbol->name);
    } else {
        status = cuModuleGetGlobal(&address, &binding->size, module.value, symbol->name);
        binding->value = (void *)address;
    }
    if (status == CUDA_SUCCESS)
        status = cuCtxGetDevice(&binding->device);
    pthread_mutex_lock(&symbol->setting);
    size_t count = symbol->settings.size / sizeof(struct kernel_setting);
    for (size_t i = 0; i < count && status == CUDA_SUCCESS; i++)
        status = pass_on((const struct kernel_setting *)symbol->settings.data + i, binding);
    take_lock();
    if (status == CUDA_SUCCESS)
        status = remember(&symbol->bindings, binding);
    drop_lock();
    pthread_mutex_unlock(&symbol->setting);
    return status;
}

static cudaError_t resolve(const void *host, bool is_function, struct binding *binding)
{
    CUresult status = extension()->need_context(&binding->context);
    if (status != CUDA_SUCCESS)
        return from_driver(status);
    take_lock();
    struct symbol *symbol = (struct symbol *)range_map_at(&symbols, (uintptr_t)host);
    bool known = symbol && symbol->is_function == is_function;
    if (known && !recall(symbol->bindings, binding)) {
        begin_use(symbol->fatbin);
        drop_lock();
        status = bind(symbol, binding);
        take_lock();
        end_use(symbol->fatbin);
    }
    drop_lock();
    /* NVIDIA's runtime takes an unknown address for a handle of the driver's. */
    if (!known && is_function && host)
        return cudaErrorInvalidResourceHandle;
    if (!known || status == CUDA_ERROR_NOT_FOUND)
        return is_function ? cudaErrorInvalidDeviceFunction : cudaErrorInvalidSymbol;
    return from_driver(status);
}

cudaError_t registry_function(const void *host_function, CUfunction *function)
{
    struct binding binding = {0};
    cudaError_t status = resolve(host_function, true, &binding);
    *function = binding.value;
    return status;
}

cudaError_t registry_launchable(const void *kernel, CUfunction *function)
{
    cudaError_t status = registry_function(kernel, function);
    if (status != cudaErrorInvalidResourceHandle)
        return status;
    *function = (CUfunction)kernel;
    return cudaSuccess;
}

cudaError_t registry_set(const void *host_function, unsigned which, int value)
{
    struct binding here = {0};
    cudaError_t error = resolve(host_function, true, &here);
    if (error != cudaSuccess)
        return error;
    struct kernel_setting setting = {here.device, which, value};
    take_lock();
    struct symbol *symbol = (struct symbol *)range_map_at(&symbols, (uintptr_t)host_function);
    if (symbol)
        begin_use(symbol->fatbin);
    drop_lock();
    if (!symbol)
        return cudaErrorInvalidResourceHandle;
    pthread_mutex_lock(&symbol->setting);
    CUresult status = pass_on(&setting, &here);
    if (status == CUDA_SUCCESS)
        status = kernel_settings_keep(&symbol->settings, setting);
    for (struct binding **link = &symbol->bindings, *each;
         status == CUDA_SUCCESS && (each = *link);) {
        /* A function ends with its context. */
        if (each->context != here.context && pass_on(&setting, each) == CUDA_ERROR_INVALID_HANDLE) {
            take_lock();
            forget(link, each);
            drop_lock();
        } else {
            link = &each->next;
        }
    }
    pthread_mutex_unlock(&symbol->setting);
    take_lock();
    end_use(symbol->fatbin);
    drop_lock();
    return from_driver(status);
}

cudaError_t registry_variable(const void *host_variable, void **address, size_t *size)
{
    struct binding binding = {0};
    cudaError_t status = resolve(host_variable, false, &binding);
    *address = binding.value;
    *size = binding.size;
    return status;
}

/* nvcc's code asks once and keeps the answer, so this cannot depend on there being a server. */
cudaError_t bare___cudaGetKernel(cudaKernel_t *kernel, const void *host_function)
{
    *kernel = (cudaKernel_t)host_function;
    return cudaSuccess;
}
