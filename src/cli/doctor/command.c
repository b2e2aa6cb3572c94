/* vgpu doctor: runs the checks in a child, so that one that hangs or crashes is itself a finding.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/command_line.h"
#include "cli/commands.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/host_libraries.h"
#include "cli/doctor/subprocess.h"
#include "cli/key_option.h"

static const char usage[] =
    "Usage: vgpu doctor [--server ADDR] [--key FILE] [--timeout SECONDS] [--json] [PROGRAM]\n"
    "\n"
    "Follows the way from this machine to the GPU, stops at the first broken link, and says how\n"
    "to mend it. Exits with 1 if it finds a fault.\n"
    "\n"
    "  PROGRAM            also check an executable, a library, or Ollama's folder. It is not run\n"
    "  --server ADDR      as for \"vgpu run\" (default VGPU_SERVER, then " DEFAULT_SERVER ")\n"
    "  --key FILE         for TLS: the output of \"vgpu tenant key NAME\" on the host\n"
    "  --timeout SECONDS  how long one check may take (default 30)\n"
    "  --json             print the findings as JSON\n"
    "\n"
    "Example: vgpu doctor ollama\n";

struct doctor_options {
    const char *server, *key_file, *program, *probe;
    unsigned timeout;
    bool json;
};

static struct doctor_options parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"server", required_argument, NULL, 's'},  {"key", required_argument, NULL, 'k'},
        {"timeout", required_argument, NULL, 't'}, {"json", no_argument, NULL, 'j'},
        {"probe", required_argument, NULL, 'p'},   {0},
    };
    const struct command_line line = {"vgpu doctor", usage, known};
    struct doctor_options options = {server_from_environment(), .timeout = 30};
    struct words words = {.most = 1, .excess = "name one program, without its arguments"};
    for (int option; (option = command_line_next_among(&line, argc, argv, &words));) {
        if (option == 'j')
            options.json = true;
        else if (option == 't')
            options.timeout = command_line_seconds(&line, "--timeout", optarg);
        else
            *(option == 's'   ? &options.server
              : option == 'k' ? &options.key_file
                              : &options.probe) = optarg;
    }
    options.program = words.at[0];
    struct address address = {.kind = ADDRESS_UNIX};
    struct error error;
    if (!options.probe && (!options.server || address_parse(options.server, &address, &error)))
        check_key_option(&line, address.kind, options.key_file);
    return options;
}

static _Noreturn void walk(const struct doctor_options *options)
{
    if (check_chain(options->server, options->key_file) && check_device() && check_surroundings() &&
        (!options->program || check_program(options->program)))
        check_running_ollama();
    if (*findings->server.folder)
        private_server_stop(&findings->server);
    _exit(EXIT_SUCCESS);
}

static bool ends_in_time(pid_t walker, unsigned timeout, int *status)
{
    unsigned steps = findings->steps;
    for (uint64_t since = clock_now(); clock_now() - since < timeout * SECOND;) {
        if (waitpid(walker, status, WNOHANG) == walker)
            return true;
        if (steps != findings->steps) {
            steps = findings->steps;
            since = clock_now();
        }
        usleep(5000);
    }
    return false;
}

static void supervise(const struct doctor_options *options)
{
    signal(SIGCHLD, SIG_DFL);
    check_begin("server");
    pid_t walker = fork_dependent();
    if (walker == 0)
        walk(options);
    int status = 0;
    if (walker < 0) {
        found(FAULT, "cannot start a process: %s. Check the limit on processes.", strerror(errno));
    } else if (!ends_in_time(walker, options->timeout, &status)) {
        kill(walker, SIGKILL);
        found(FAULT,
              "there was no answer within %u s. Check that vgpud is not stopped, and that the GPU "
              "and the disk still answer. On a slow machine, raise --timeout.",
              options->timeout);
    } else if (status == 0) {
        return;
    } else {
        found(FAULT, "the check crashed. Try again when the files that it reads are complete.");
    }
    /* A private server has ended with the walker, and only its folder is left. */
    findings->server.pid = 0;
    if (*findings->server.folder)
        private_server_stop(&findings->server);
}

/* The doctor starts itself as "doctor --probe NAME DESCRIPTOR". */
static int probe(const char *name, const char *descriptor)
{
    if (!descriptor || !findings_attach((int)strtol(descriptor, NULL, 10))) {
        log_line("vgpu doctor", "--probe is for the doctor's own use. Leave it out.");
        return 2;
    }
    if (!strcmp(name, "device"))
        probe_device();
    else if (!strcmp(name, "libraries"))
        probe_host_libraries();
    else
        probe_surroundings();
    /* Other makers' libraries get no chance to hang in their destructors. */
    _exit(EXIT_SUCCESS);
}

int command_doctor(int argc, char **argv)
{
    struct doctor_options options = parse(argc, argv);
    if (options.probe)
        return probe(options.probe, options.program);
    struct error error;
    if (!findings_create(&error)) {
        log_line("vgpu doctor", "%s", error.text);
        return EXIT_FAILURE;
    }
    supervise(&options);
    if (options.json)
        findings_print_json();
    else
        findings_print();
    return findings_have_fault(0) ? EXIT_FAILURE : EXIT_SUCCESS;
}
