/* What vgpu does under the name nvidia-smi: the queries that scripts make of NVIDIA's tool. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/command_line.h"
#include "cli/commands.h"
#include "cli/smi/fields.h"
#include "cli/smi/nvml.h"
#include "cli/smi/summary.h"

/* The statuses are those of NVIDIA's tool, which also gives 2 for a mistake. */
enum {
    NO_SUCH_GPU = 6,
    NO_DRIVER = 9,
    MOST_COLUMNS = 256,
};

static const char usage[] =
    "Usage: nvidia-smi [-i ID,...] [-L | --query-gpu=FIELD,... --format=csv[,noheader][,nounits]]\n"
    "\n"
    "This is vgpu's stand-in for NVIDIA's tool. With no options it prints what \"vgpu smi\" does.\n"
    "\n"
    "  -L, --list-gpus   list the GPUs\n"
    "  -i, --id ID,...   only these, by index, UUID or PCI bus id\n"
    "  --help-query-gpu  list the fields\n";

static const struct option known[] = {
    {"list-gpus", no_argument, NULL, 'L'},       {"id", required_argument, NULL, 'i'},
    {"query-gpu", required_argument, NULL, 'q'}, {"format", required_argument, NULL, 'f'},
    {"help-query-gpu", no_argument, NULL, 'F'},  {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},         {0},
};
static const struct command_line line = {"nvidia-smi", usage, known};

/* The one column that does not come from NVML. */
static const struct field timestamp = {.name = "timestamp"};

struct query {
    bool list, csv, no_header, no_units;
    char *ids;
    size_t column_count;
    const struct field *columns[MOST_COLUMNS];
};

static void parse_columns(char *text, struct query *query)
{
    for (char *rest, *name = strtok_r(text, ", ", &rest); name;
         name = strtok_r(NULL, ", ", &rest)) {
        const struct field *field = strcmp(name, timestamp.name) ? field_find(name) : &timestamp;
        if (!field)
            command_line_refuse(&line,
                                "\"%s\" is not a valid field to query; --help-query-gpu "
                                "lists them",
                                name);
        if (query->column_count == MOST_COLUMNS)
            command_line_refuse(&line, "ask for at most %d fields", MOST_COLUMNS);
        query->columns[query->column_count++] = field;
    }
    if (!query->column_count)
        command_line_refuse(&line, "--query-gpu needs a field");
}

static void parse_format(char *text, struct query *query)
{
    for (char *rest, *word = strtok_r(text, ", ", &rest); word;
         word = strtok_r(NULL, ", ", &rest)) {
        if (!strcmp(word, "csv"))
            query->csv = true;
        else if (!strcmp(word, "noheader"))
            query->no_header = true;
        else if (!strcmp(word, "nounits"))
            query->no_units = true;
        else
            command_line_refuse(&line, "there is no format \"%s\"", word);
    }
}

static _Noreturn void answer_at_once(int option)
{
    if (option == 'F') {
        puts(timestamp.name);
        for (const struct field *field = fields; field->name; field++)
            printf("%s%s%s\n", field->name, field->alias ? " or " : "",
                   field->alias ? field->alias : "");
    } else {
        fputs(option == 'h' ? usage : "vgpu " VGPU_VERSION "\n", stdout);
    }
    exit(EXIT_SUCCESS);
}

static void parse(int argc, char **argv, struct query *query)
{
    while (optind < argc) {
        const char *word = argv[optind];
        int option = getopt_long(argc, argv, "+:Li:h", known, NULL);
        if (option == 'L')
            query->list = true;
        else if (option == 'i')
            query->ids = optarg;
        else if (option == 'q')
            parse_columns(optarg, query);
        else if (option == 'f')
            parse_format(optarg, query);
        else if (option == 'F' || option == 'h' || option == 'v')
            answer_at_once(option);
        else if (option == ':')
            command_line_refuse(&line, "%s needs a value", word);
        else
            command_line_refuse(&line, "vgpu's nvidia-smi does not support %s", word);
    }
    if (query->csv != (query->column_count > 0))
        command_line_refuse(&line, "--query-gpu and --format=csv go together");
}

/* A bus id's domain may have four digits or eight, or be left out. */
static bool is_named(const json_t *gpu, const char *id)
{
    char space[128];
    if (!strchr(id, ':'))
        return !strcmp(id, field_show(gpu, "index", false, space)) ||
               !strcasecmp(id, field_show(gpu, "uuid", false, space));
    const char *bus_id = field_show(gpu, "pci.bus_id", false, space);
    return strlen(id) <= strlen(bus_id) && !strcasecmp(id, bus_id + strlen(bus_id) - strlen(id));
}

static bool keep_named(json_t *report, char *ids)
{
    json_t *gpus = json_object_get(report, "gpus"), *kept = json_array();
    for (const char *id; (id = strsep(&ids, ","));) {
        size_t i = 0;
        while (i < json_array_size(gpus) && !is_named(json_array_get(gpus, i), id))
            i++;
        if (i == json_array_size(gpus)) {
            log_line(line.name, "there is no GPU \"%s\". \"nvidia-smi -L\" lists them.", id);
            json_decref(kept);
            return false;
        }
        json_array_append(kept, json_array_get(gpus, i));
    }
    json_object_set_new(report, "gpus", kept);
    return true;
}

static const char *show_time(char space[128])
{
    struct timespec now;
    struct tm local;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(space, 64, "%Y/%m/%d %H:%M:%S", localtime_r(&now.tv_sec, &local));
    snprintf(space + length, 64, ".%03u", (unsigned)(now.tv_nsec / MILLISECOND));
    return space;
}

/* With no GPU it prints the header. */
static void print_csv_row(const struct query *query, const json_t *gpu)
{
    for (size_t i = 0; i < query->column_count; i++) {
        const struct field *field = query->columns[i];
        char space[128];
        fputs(!gpu                  ? field->name
              : field == &timestamp ? show_time(space)
                                    : field_show(gpu, field->name, !query->no_units, space),
              stdout);
        if (!gpu && field->unit)
            printf(" [%s]", field->unit);
        fputs(i + 1 < query->column_count ? ", " : "\n", stdout);
    }
}

static void print(const struct query *query, const json_t *report)
{
    if (!query->list && !query->csv) {
        summary_print(report);
        return;
    }
    if (query->csv && !query->no_header)
        print_csv_row(query, NULL);
    const json_t *gpus = json_object_get(report, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        char index[128], name[128], uuid[128];
        if (query->csv)
            print_csv_row(query, gpu);
        else
            printf("GPU %s: %s (UUID: %s)\n", field_show(gpu, "index", false, index),
                   field_show(gpu, "name", false, name), field_show(gpu, "uuid", false, uuid));
    }
}

int command_nvidia_smi(int argc, char **argv)
{
    struct query query = {0};
    parse(argc, argv, &query);
    struct error error;
    json_t *report = nvml_report(&error);
    if (!report) {
        if (*error.text)
            log_line(line.name, "%s", error.text);
        return NO_DRIVER;
    }
    bool all_exist = !query.ids || keep_named(report, query.ids);
    if (all_exist)
        print(&query, report);
    json_decref(report);
    return all_exist ? EXIT_SUCCESS : NO_SUCH_GPU;
}
