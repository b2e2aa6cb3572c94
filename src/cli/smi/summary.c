#include "cli/smi/summary.h"

#include "cli/smi/fields.h"

static void print_row(const json_t *gpu, const char *label, const char *name, const char *limit)
{
    char space[128];
    printf("  %-13s%s", label, field_show(gpu, name, true, space));
    if (limit)
        printf(" / %s", field_show(gpu, limit, true, space));
    putchar('\n');
}

static void print_processes(const json_t *processes)
{
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        const json_t *used = json_object_get(process, "used_memory");
        printf("  %-13s%lld", "Process", json_integer_value(json_object_get(process, "pid")));
        if (json_is_integer(used))
            printf(", %lld MiB", json_integer_value(used));
        putchar('\n');
    }
}

void summary_print(const json_t *report)
{
    /* Installers look for these words in what nvidia-smi prints. */
    printf("vgpu " VGPU_VERSION "    Driver Version: %s    CUDA Version: %s\n",
           json_string_value(json_object_get(report, "driver_version")),
           json_string_value(json_object_get(report, "cuda_version")));
    const json_t *gpus = json_object_get(report, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        char index[128], name[128];
        printf("\nGPU %s: %s\n", field_show(gpu, "index", false, index),
               field_show(gpu, "name", false, name));
        print_row(gpu, "UUID", "uuid", NULL);
        print_row(gpu, "Bus", "pci.bus_id", NULL);
        print_row(gpu, "Memory", "memory.used", "memory.total");
        print_row(gpu, "Utilisation", "utilization.gpu", NULL);
        print_row(gpu, "Temperature", "temperature.gpu", NULL);
        print_row(gpu, "Power", "power.draw", "power.limit");
        print_processes(json_object_get(gpu, "processes"));
    }
}
