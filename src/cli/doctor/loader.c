#include "cli/doctor/loader.h"

#include <limits.h>
#include <link.h>

#include "cli/doctor/findings.h"
#include "cli/doctor/names.h"
#include "cli/doctor/subprocess.h"

struct listing {
    struct buffer *libraries;
    struct names missing_libraries, missing_calls, missing_symbols;
    char complaint[600];
};

/* Ours, and never the one that the file names. */
static int find_loader(struct dl_phdr_info *self, size_t size, void *path)
{
    (void)size;
    for (size_t i = 0; i < self->dlpi_phnum; i++)
        if (self->dlpi_phdr[i].p_type == PT_INTERP)
            *(const char **)path = (const char *)(self->dlpi_addr + self->dlpi_phdr[i].p_vaddr);
    return 1;
}

/* "NAME => PATH (ADDRESS)", "PATH (ADDRESS)" or "NAME => not found". */
static void read_library(char *text, struct listing *listing)
{
    char *arrow = strstr(text, " => "), *address = strrchr(text, '(');
    if (arrow && !strcmp(arrow, " => not found")) {
        names_add(&listing->missing_libraries, text, arrow - text);
        return;
    }
    const char *path = arrow ? arrow + strlen(" => ") : text;
    if (!address || address <= path)
        return;
    address[-1] = '\0';
    if (strchr(path, '/'))
        buffer_append(listing->libraries, path, strlen(path) + 1);
}

static void read_line(char *line, struct listing *listing)
{
    line[strcspn(line, "\n")] = '\0';
    const char *symbol = after(line, "undefined symbol: ");
    if (symbol)
        names_add(is_cuda_name(symbol) ? &listing->missing_calls : &listing->missing_symbols,
                  symbol, strcspn(symbol, ",\t"));
    else if (*line == '\t')
        read_library(line + 1, listing);
    else if (!*listing->complaint)
        snprintf(listing->complaint, sizeof listing->complaint, "%.599s", line);
}

/* Only the first cause, since a missing library or version takes its symbols with it. */
static bool report(const char *path, const struct listing *listing, int status,
                   bool needs_every_symbol)
{
    const char *own_failure = after(listing->complaint, "vgpu: ");
    if (own_failure)
        return found(WARNING, "the libraries of %s are unchecked: %s. \"ldd -r\" lists them.", path,
                     own_failure);
    if (listing->missing_libraries.count)
        return found(FAULT,
                     "%s will not load, for want of %s. Install that, or add its folder to "
                     "LD_LIBRARY_PATH. vgpu's libraries are for CUDA 12 and 13.",
                     path, listing->missing_libraries.text);
    if (status != 0 || strstr(listing->complaint, "' not found (required by"))
        return found(FAULT, "%s will not load: %s. Use a build that suits this machine.", path,
                     *listing->complaint ? listing->complaint : "the loader crashes on it");
    if (listing->missing_calls.count)
        return found(FAULT,
                     "%s will not load, as it imports functions that vgpu lacks: %s. Upgrade vgpu, "
                     "or use a build for an earlier CUDA 12 or 13.",
                     path, listing->missing_calls.text);
    if (needs_every_symbol && listing->missing_symbols.count)
        return found(FAULT,
                     "%s will not load, as nothing defines %s. Install it again, together with the "
                     "libraries that it came with.",
                     path, listing->missing_symbols.text);
    return true;
}

void check_loading(const struct binary *binary, const char *first_folders, bool needs_every_symbol,
                   struct buffer *libraries)
{
    if (!binary->is_dynamic)
        return;
    if (binary->has_auditor) {
        found(WARNING,
              "%s names an audit library, which listing its libraries would run. They are "
              "left unchecked; name each of them to check it.",
              binary->path);
        return;
    }
    const char *argv[] = {"", binary->path, NULL};
    dl_iterate_phdr(find_loader, &argv[0]);
    const char *variables[] = {"LD_TRACE_LOADED_OBJECTS=1", "LD_WARN=1", "LD_BIND_NOW=1", NULL};
    int status;
    struct error error;
    FILE *output = subprocess_run(&(struct subprocess){argv, !findings->as_it_stands, first_folders,
                                                       variables, .confined = true},
                                  &status, &error);
    if (!output) {
        found(FAULT, "%s. Check the limit on processes.", error.text);
        return;
    }
    struct listing listing = {.libraries = libraries};
    for (char line[2 * PATH_MAX]; fgets(line, sizeof line, output);)
        read_line(line, &listing);
    fclose(output);
    report(binary->path, &listing, status, needs_every_symbol);
}
