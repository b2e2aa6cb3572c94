#include "cli/doctor/findings.h"

#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum {
    JSON_VERSION = 1
};

struct findings *findings;

static int descriptor = -1;
static const char *const level_names[] = {"ok", "warning", "fault"};

bool findings_attach(int fd)
{
    struct stat file;
    if (fstat(fd, &file) < 0 || file.st_size != sizeof *findings)
        return false;
    descriptor = fd;
    findings = mmap(NULL, sizeof *findings, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return findings != MAP_FAILED;
}

bool findings_create(struct error *error)
{
    int fd = memfd_create("vgpu-doctor", 0);
    return (fd >= 0 && ftruncate(fd, sizeof *findings) == 0 && findings_attach(fd)) ||
           fail(error, "cannot create shared memory: %s. Check the limits on files and memory.",
                strerror(errno));
}

int findings_descriptor(void)
{
    return descriptor;
}

void check_begin(const char *check)
{
    snprintf(findings->check, sizeof findings->check, "%s", check);
    findings->steps++;
}

bool found(enum level level, const char *format, ...)
{
    /* When the record is full, only a fault gets in, in place of the last finding. */
    if (findings->count == COUNT_OF(findings->items) && level != FAULT)
        return true;
    size_t index = min_u64(findings->count, COUNT_OF(findings->items) - 1);
    struct finding *finding = &findings->items[index];
    finding->level = level;
    memcpy(finding->check, findings->check, sizeof finding->check);
    va_list args;
    va_start(args, format);
    vsnprintf(finding->text, sizeof finding->text, format, args);
    va_end(args);
    /* Names come from files and servers, and must not drive the terminal. */
    text_make_safe(finding->text);
    findings->count = index + 1;
    return level != FAULT;
}

bool findings_have_fault(size_t first)
{
    for (size_t i = first; i < findings->count; i++)
        if (findings->items[i].level == FAULT)
            return true;
    return false;
}

void findings_print(void)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        printf("%-8s %-12s %s\n", level_names[finding->level], finding->check, finding->text);
    }
}

void findings_print_json(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < findings->count; i++) {
        struct finding *finding = &findings->items[i];
        json_array_append_new(list,
                              json_pack("{ss ss ss}", "check", finding->check, "status",
                                        level_names[finding->level], "message", finding->text));
    }
    json_t *report =
        json_pack("{si sb ss? so}", "version", JSON_VERSION, "ok", !findings_have_fault(0),
                  "backend", *findings->backend ? findings->backend : NULL, "findings", list);
    json_dumpf(report, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(report);
}
