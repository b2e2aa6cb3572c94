#include "guest/exec/redirect.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include "guest/exec/next.h"
#include "guest/exec/own_executable.h"
#include "guest/exec/runtime_marks.h"

#ifdef __x86_64__

enum {
    PAGE = 4096,
    MOST_FUNCTIONS = 2048,
};

/* "jmp rel32". It is short enough for an entry, but reaches only 2 GiB, so it goes to a relay. */
struct __attribute__((packed)) near_jump {
    uint8_t opcode;
    int32_t distance;
};

/* "jmp *2(%rip)" and padding, then the target. The entry that leads here is noted after it. */
struct relay {
    uint8_t code[8];
    void *target;
    uintptr_t entry;
};

#define RELAYS_SIZE (MOST_FUNCTIONS * sizeof(struct relay))

/* Few other programs import all of these, so most are passed over with no system call. */
static bool may_hold_runtime(const struct own_executable *self)
{
    return own_executable_imports(self, "shm_open") && own_executable_imports(self, "mkfifo") &&
           own_executable_imports(self, "dlopen");
}

static const char *runtime_function(const struct own_executable *self, const Elf64_Sym *symbol)
{
    const char *name = own_executable_function(self, symbol);
    return name && (!strncmp(name, "cuda", 4) || !strncmp(name, "__cuda", 6)) ? name : NULL;
}

static void *open_matching_runtime(const struct own_executable *self)
{
    unsigned marks = 0;
    for (size_t i = 0; i < self->symbol_count; i++) {
        const char *name = runtime_function(self, &self->symbols[i]);
        marks |= name ? runtime_mark(name) : 0;
    }
    if (!runtime_major(marks))
        return NULL;
    char file[32];
    snprintf(file, sizeof file, "libvgpu-cudart%d.so", runtime_major(marks));
    return dlopen(file, RTLD_LAZY);
}

/* Below the executable, because its heap grows above it. Libraries may lie there too. */
static struct relay *map_relays(const struct own_executable *self)
{
    uintptr_t start = (uintptr_t)self->segments & -(uintptr_t)PAGE;
    for (uintptr_t gap = RELAYS_SIZE; gap < min_u64(start, GIB); gap *= 2) {
        uintptr_t address = start - gap;
        void *relays = mmap((void *)address, RELAYS_SIZE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (relays == (void *)address)
            return relays;
        if (relays != MAP_FAILED)
            munmap(relays, RELAYS_SIZE);
    }
    return NULL;
}

/* A function shorter than the jump may borrow padding, but never the start of its neighbour. */
static bool has_room(const struct own_executable *self, const Elf64_Sym *function)
{
    if (function->st_size >= sizeof(struct near_jump))
        return true;
    for (size_t i = 0; i < self->symbol_count; i++)
        if (range_within(self->symbols[i].st_value, 1, function->st_value + 1,
                         sizeof(struct near_jump) - 1))
            return false;
    return true;
}

static int64_t distance_to(const struct relay *relay)
{
    return (int64_t)((uintptr_t)relay - relay->entry - sizeof(struct near_jump));
}

/* Gives the number of relays, or 0 if some are out of reach: half a runtime is worse than none. */
static size_t write_relays(const struct own_executable *self, void *runtime, struct relay *relays)
{
    size_t count = 0;
    for (size_t i = 0; i < self->symbol_count; i++) {
        const Elf64_Sym *symbol = &self->symbols[i];
        const char *name = runtime_function(self, symbol);
        void *target = name ? plain_dlsym(runtime, name) : NULL;
        /* One with no room is too short to call anything or to reach the runtime's state. */
        if (!target || !has_room(self, symbol))
            continue;
        if (count == MOST_FUNCTIONS)
            return 0;
        relays[count] = (struct relay){
            {0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc}, target, self->base + symbol->st_value};
        if (distance_to(&relays[count++]) < INT32_MIN)
            return 0;
    }
    return count;
}

static bool patch_entries(const struct relay *relays, size_t count)
{
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < count; i++) {
        start = min_u64(start, relays[i].entry & -(uintptr_t)PAGE);
        end = max_u64(end, relays[i].entry + sizeof(struct near_jump));
    }
    /* It stays executable, as a library's constructor may have started a thread that runs there. */
    if (!count || mprotect((void *)relays, RELAYS_SIZE, PROT_READ | PROT_EXEC) < 0 ||
        mprotect((void *)start, end - start, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
        return false;
    for (size_t i = 0; i < count; i++)
        *(struct near_jump *)relays[i].entry = (struct near_jump){0xe9, distance_to(&relays[i])};
    mprotect((void *)start, end - start, PROT_READ | PROT_EXEC);
    return true;
}

void redirect_static_runtime(void)
{
    struct own_executable self = own_executable_find();
    if (!may_hold_runtime(&self) || !own_executable_open(&self))
        return;
    void *runtime = open_matching_runtime(&self);
    struct relay *relays = runtime ? map_relays(&self) : NULL;
    if (relays && !patch_entries(relays, write_relays(&self, runtime, relays)))
        munmap(relays, RELAYS_SIZE);
    own_executable_close(&self);
    /* The program must not find our failures in dlerror. */
    dlerror();
}

#else

void redirect_static_runtime(void)
{
}

#endif
