/* rehearse: runs a command on NVIDIA's real libraries, over the stand-in for its kernel driver. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/command_line.h"
#include "base/paths.h"
#include "base/quantity.h"
#include "cli/child.h"
#include "machine.h"

#define DRIVER_FOLDER CACHE_FOLDER "/driver-" DRIVER_RELEASE "/cuda-compat"

/* As env and timeout do, so that it is not taken for the command's own status. */
enum {
    OWN_FAILURE = 125
};

static const char usage[] =
    "Usage: rehearse [--native] [OPTION...] COMMAND...\n"
    "\n"
    "Runs a command through vgpu on NVIDIA's real driver, with no GPU. No kernel runs.\n"
    "\n"
    "  --native         run it directly on NVIDIA's libraries\n"
    "  --launches FILE  write a line for each launch: its code's hash, grid, block and shared "
    "memory\n"
    "  --gpus N         how many GPUs the machine has, up to 8 (default 1)\n"
    "  --hmm MODE       whether kernels reach ordinary memory: on (the default), off, or stuck,\n"
    "                   which a process cannot turn off\n"
    "  --pids MODE      how NVML lists processes: own (the default), outside, or none\n"
    "  --fault N        make each process's Nth kernel fail, as one that traps does\n"
    "  --trace          log what the driver asks of the stand-in\n"
    "\n"
    "Example: rehearse --native build/tests/api/api_copy\n";

struct options {
    bool is_native, traces;
    const char *launches;
    unsigned gpu_count;
    uint64_t faulting_launch;
    enum hmm hmm;
    enum pids pids;
    char **command;
};

static unsigned parse_number(const struct command_line *line, const char *option, const char *text,
                             unsigned most)
{
    uint64_t count;
    struct error error;
    if (!count_parse(text, "", &count, &error) || count < 1 || count > most)
        command_line_refuse(line, "%s takes a number from 1 to %u", option, most);
    return count;
}

static enum hmm parse_hmm(const struct command_line *line, const char *text)
{
    static const char *const names[] = {[HMM_ON] = "on", [HMM_OFF] = "off", [HMM_STUCK] = "stuck"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(text, names[i]))
            return i;
    command_line_refuse(line, "--hmm takes on, off or stuck");
}

static enum pids parse_pids(const struct command_line *line, const char *text)
{
    static const char *const names[] = {
        [PIDS_OWN] = "own", [PIDS_OUTSIDE] = "outside", [PIDS_NONE] = "none"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(text, names[i]))
            return i;
    command_line_refuse(line, "--pids takes own, outside or none");
}

static struct options parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"native", no_argument, NULL, 'n'},     {"launches", required_argument, NULL, 'l'},
        {"gpus", required_argument, NULL, 'g'}, {"hmm", required_argument, NULL, 'm'},
        {"pids", required_argument, NULL, 'p'}, {"fault", required_argument, NULL, 'f'},
        {"trace", no_argument, NULL, 't'},      {0},
    };
    const struct command_line line = {"rehearse", usage, known};
    struct options options = {.gpu_count = 1};
    for (int option; (option = command_line_next(&line, argc, argv));) {
        options.is_native |= option == 'n';
        options.traces |= option == 't';
        if (option == 'l')
            options.launches = optarg;
        else if (option == 'g')
            options.gpu_count = parse_number(&line, "--gpus", optarg, MOST_GPUS);
        else if (option == 'f')
            options.faulting_launch = parse_number(&line, "--fault", optarg, MOST_LAUNCHES);
        else if (option == 'm')
            options.hmm = parse_hmm(&line, optarg);
        else if (option == 'p')
            options.pids = parse_pids(&line, optarg);
    }
    options.command = argv + optind;
    if (!*options.command)
        command_line_refuse(&line, "name a command to run");
    return options;
}

/* The caller's folders come before the toolkit, so that a program keeps its own cuBLAS. */
static bool set_environment(const char *stand_in, struct error *error)
{
    if (access(DRIVER_FOLDER "/libcuda.so.1", R_OK) < 0)
        return fail(error,
                    "NVIDIA's driver is not in " DRIVER_FOLDER ". Run \"make setup-rehearse\".");
    const char *callers = getenv("LD_LIBRARY_PATH");
    bool has_own = callers && *callers;
    char *path;
    if (asprintf(&path, "%s:%.*s:%s%s%s", DRIVER_FOLDER, (int)(strrchr(stand_in, '/') - stand_in),
                 stand_in, has_own ? callers : "", has_own ? ":" : "", TOOLKIT_FOLDER) < 0)
        return fail(error, "out of memory");
    /* On a machine with a real GPU, the usual folder may lead to an MPS server. */
    bool set = !setenv("LD_LIBRARY_PATH", path, 1) && !setenv("REHEARSAL", "1", 1) &&
               !setenv("CUDA_MPS_PIPE_DIRECTORY", "/dev/no-mps", 1) &&
               !setenv("CUDA_CACHE_PATH", CACHE_FOLDER "/compute-cache", 0);
    free(path);
    return set || fail(error, "out of memory");
}

static bool set_board(const struct options *options, struct error *error)
{
    struct board *board = board_get();
    if (!board)
        return fail(error, "cannot map " BOARD_FILE ": %s", strerror(errno));
    board->gpu_count = options->gpu_count;
    board->hmm = options->hmm;
    board->pids = options->pids;
    board->faulting_launch = options->faulting_launch;
    board->records_launches = options->launches;
    board->traces = options->traces;
    return true;
}

static bool run(const struct options *options, int *status, struct error *error)
{
    char vgpu[PATH_MAX];
    char *launcher[] = {vgpu, "run", "--backend", "nvidia", "--"};
    size_t before = options->is_native ? 0 : COUNT_OF(launcher), count = 0;
    if (before && !path_beside_program("vgpu", vgpu, error))
        return false;
    while (options->command[count])
        count++;
    char **words = calloc(before + count + 1, sizeof *words);
    if (!words)
        return fail(error, "out of memory");
    memcpy(words, launcher, before * sizeof *words);
    memcpy(words + before, options->command, count * sizeof *words);
    *status = child_supervise(words);
    free(words);
    return true;
}

static bool cannot_write(const char *path, struct error *error)
{
    return fail(error, "cannot write %.300s: %s. Name another file with --launches.", path,
                strerror(errno));
}

static bool write_launches(FILE *file, const char *path, struct error *error)
{
    const struct board *board = board_get();
    if (board->launch_count > MOST_LAUNCHES)
        return fail(
            error,
            "there were over %d launches, which is too many to record. Run a shorter command.",
            MOST_LAUNCHES);
    for (const struct launch *at = board->launches; at < board->launches + board->launch_count;
         at++)
        fprintf(file, "%016" PRIx64 " grid %u,%u,%u block %u,%u,%u shared %u\n", at->code,
                at->grid[0], at->grid[1], at->grid[2], at->block[0], at->block[1], at->block[2],
                at->shared_size);
    return fclose(file) == 0 || cannot_write(path, error);
}

static bool rehearse(const struct options *options, int *status, struct error *error)
{
    char stand_in[PATH_MAX];
    if (!path_beside_program("../tests/rehearsal/lib/stand-in.so", stand_in, error) ||
        !set_environment(stand_in, error))
        return false;
    FILE *launches = options->launches ? fopen(options->launches, "we") : NULL;
    if (options->launches && !launches)
        return cannot_write(options->launches, error);
    return machine_enter(stand_in, options->gpu_count, error) && set_board(options, error) &&
           run(options, status, error) &&
           (!launches || write_launches(launches, options->launches, error));
}

int main(int argc, char **argv)
{
    struct options options = parse(argc, argv);
    struct error error;
    int status = 0;
    if (rehearse(&options, &status, &error))
        exit_like(status);
    log_line("rehearse", "%s", error.text);
    return OWN_FAILURE;
}
