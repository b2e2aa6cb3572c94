#include "guest/exec/inheritance.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "guest/exec/lists.h"
#include "guest/exec/scratch.h"

#define PRELOAD "LD_PRELOAD="
#define FOLDERS "LD_LIBRARY_PATH="

/* Copies, because programs that set their title write over the original strings. */
static struct {
    char *preload, *folders;
    char **variables;
    size_t variable_count;
    size_t list_bytes;
    bool is_host_program;
} start;

struct child {
    char *const *given;
    size_t count;
    const char *preload, *folders; /* the values; NULL if unset */
    bool leaves;                   /* it must see the machine's own CUDA libraries */
    environment_user *use;
    void *context;
};

static const char *value_of(const char *variable, const char *prefix)
{
    return strncmp(variable, prefix, strlen(prefix)) ? NULL : variable + strlen(prefix);
}

/* The host's side of vgpu serves from the real driver, even when it is started by a guest. */
static bool is_host_program(const char *file)
{
    const char *slash = strrchr(file, '/');
    const char *name = slash ? slash + 1 : file;
    return !strcmp(name, "vgpud") || !strcmp(name, "vgpu-worker");
}

static struct child read_child(const char *file, char *const *given)
{
    struct child child = {given,
                          .leaves = start.is_host_program || (file && is_host_program(file))};
    for (; given && given[child.count]; child.count++) {
        /* Of two variables with one name, the loader takes the last. */
        const char *variable = given[child.count];
        if (value_of(variable, PRELOAD))
            child.preload = value_of(variable, PRELOAD);
        else if (value_of(variable, FOLDERS))
            child.folders = value_of(variable, FOLDERS);
        else if (!strcmp(variable, "VGPU_INHERIT=0"))
            child.leaves = true;
    }
    return child;
}

static bool is_ours(const char *variable)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    return value_of(variable, "VGPU_") && variable[strspn(variable, letters)] == '=';
}

static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

void inheritance_note(void)
{
    struct child self = read_child(program_invocation_name, environ);
    start.is_host_program = is_host_program(program_invocation_name);
    start.preload = self.preload ? strdup(self.preload) : NULL;
    start.folders = self.folders ? strdup(self.folders) : NULL;
    start.list_bytes = length_of(start.preload) + length_of(start.folders);
    start.variables = malloc((self.count + 1) * sizeof *start.variables);
    for (size_t i = 0; start.variables && i < self.count; i++) {
        char *copy = is_ours(environ[i]) ? strdup(environ[i]) : NULL;
        if (copy)
            start.variables[start.variable_count++] = copy;
    }
}

/* A list being written, after its "NAME=". */
struct list {
    char *variable, *end;
    size_t count;
};

static struct list list_begin(char *space, const char *prefix)
{
    return (struct list){space, stpcpy(space, prefix), 0};
}

static void list_add(struct list *list, struct entry entry)
{
    if (list->count++)
        *list->end++ = ':';
    list->end = mempcpy(list->end, entry.text, entry.length);
    *list->end = '\0';
}

static bool preloads(const char *list, struct entry library)
{
    for (struct entry entry = {0}; entry_next(list, PRELOAD_SEPARATORS, &entry);)
        if (entry_equals(entry_file_name(entry), entry_file_name(library)))
            return true;
    return false;
}

/* After a chroot, say, ours are out of reach, and the loader would print an error for each. */
static void list_add_library(struct list *list, struct entry library)
{
    struct list before = *list;
    list_add(list, library);
    int saved_errno = errno;
    if (is_guest_library(library) && *library.text == '/' &&
        access(list->end - library.length, R_OK) < 0) {
        *list = before;
        *list->end = '\0';
    }
    errno = saved_errno;
}

/* The child's own come first: a sanitizer insists on it, and a profiler wraps what follows it. */
static struct list write_preload(const struct child *child, char *space)
{
    struct list list = list_begin(space, PRELOAD);
    for (struct entry entry = {0}; entry_next(child->preload, PRELOAD_SEPARATORS, &entry);)
        if (entry.length && !(child->leaves && is_guest_library(entry)))
            list_add_library(&list, entry);
    for (struct entry entry = {0}; entry_next(start.preload, PRELOAD_SEPARATORS, &entry);)
        if (!child->leaves && is_guest_library(entry) && !preloads(child->preload, entry))
            list_add_library(&list, entry);
    return list;
}

static bool find_guest_folder(const char *list, struct entry *folder)
{
    for (*folder = (struct entry){0}; entry_next(list, FOLDER_SEPARATORS, folder);)
        if (is_guest_folder(*folder))
            return true;
    return false;
}

/* Ours comes first, or dlopen("libcuda.so") could find a stub. It holds only CUDA's libraries. */
static struct list write_folders(const struct child *child, char *space)
{
    struct list list = list_begin(space, FOLDERS);
    struct entry ours;
    if (!child->leaves &&
        (find_guest_folder(child->folders, &ours) || find_guest_folder(start.folders, &ours)))
        list_add(&list, ours);
    for (struct entry entry = {0}; entry_next(child->folders, FOLDER_SEPARATORS, &entry);)
        if (!is_guest_folder(entry))
            list_add(&list, entry);
    return list;
}

static bool differs(const struct list *list, const char *given)
{
    return strcmp(strchr(list->variable, '=') + 1, given ? given : "") != 0;
}

static bool has_variable(const struct child *child, const char *variable)
{
    size_t length = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < child->count; i++)
        if (!strncmp(child->given[i], variable, length))
            return true;
    return false;
}

static size_t most_variables(const struct child *child)
{
    return child->count + start.variable_count + 3;
}

static int build_and_use(void *space, void *context)
{
    const struct child *child = context;
    if (!space)
        return child->use(child->given, child->context);
    char **variables = space;
    struct list preload = write_preload(child, (char *)(variables + most_variables(child)));
    struct list folders = write_folders(child, preload.end + 1);
    bool changed = differs(&preload, child->preload) || differs(&folders, child->folders);

    size_t count = 0;
    for (size_t i = 0; i < child->count; i++)
        if (!value_of(child->given[i], PRELOAD) && !value_of(child->given[i], FOLDERS))
            variables[count++] = child->given[i];
    if (preload.count)
        variables[count++] = preload.variable;
    if (folders.count)
        variables[count++] = folders.variable;
    for (size_t i = 0; !child->leaves && i < start.variable_count; i++) {
        if (!has_variable(child, start.variables[i])) {
            variables[count++] = start.variables[i];
            changed = true;
        }
    }
    variables[count] = NULL;
    return child->use(changed ? variables : child->given, child->context);
}

int with_inheritance(const char *file, char *const *given, environment_user *use, void *context)
{
    struct child child = read_child(file, given);
    child.use = use;
    child.context = context;
    size_t lists = sizeof PRELOAD ":" FOLDERS ":" + 1 + length_of(child.preload) +
                   length_of(child.folders) + start.list_bytes;
    return with_scratch(most_variables(&child) * sizeof(char *) + lists, build_and_use, &child);
}
