/* vgpu: the command that users type. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/command_line.h"
#include "cli/commands.h"

static const char usage[] =
    "Usage: vgpu COMMAND [OPTION]...\n"
    "\n"
    "  run        run a program on a shared GPU\n"
    "  doctor     find out why a program does not get the GPU\n"
    "  smi        show the GPU's memory, load and processes\n"
    "  agent      in a VM: bring the host's GPU to its programs\n"
    "  tenant     on the host: add, list and remove those who share the GPU\n"
    "  top        on the host: watch each tenant's memory, GPU time and waits\n"
    "  config     on the host: print what to add to a tenant's VM or container\n"
    "  install    in a VM: give a systemd service the GPU\n"
    "  uninstall  take back all that \"install\" added\n"
    "  wait       wait until the GPU can be reached\n"
    "\n"
    "\"vgpu COMMAND --help\" describes a command, and \"vgpu --version\" prints the version.\n"
    "\n"
    "Example: vgpu run -- ollama serve\n";

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"run", command_run},         {"doctor", command_doctor},       {"smi", command_smi},
    {"agent", command_agent},     {"tenant", command_tenant},       {"config", command_config},
    {"install", command_install}, {"uninstall", command_uninstall}, {"wait", command_wait},
    {"top", command_top},
};

/* Output that was lost, as on a full disk, must not pass for success. */
static int finish(int status)
{
    if (status != EXIT_SUCCESS || (fflush(stdout) == 0 && !ferror(stdout)))
        return status;
    log_line("vgpu", "cannot write the output: %s. %s", strerror(errno),
             remedy_for(errno, "Check where it is sent."));
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc && !strcmp(basename(argv[0]), "nvidia-smi"))
        return finish(command_nvidia_smi(argc, argv));
    const struct command_line line = {"vgpu", usage, (const struct option[]){{0}}};
    command_line_next(&line, argc, argv);
    int first = optind;
    if (first == argc) {
        fputs(usage, stderr);
        return 2;
    }
    optind = 1;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (!strcmp(argv[first], commands[i].name))
            return finish(commands[i].run(argc - first, argv + first));
    command_line_refuse(&line, "there is no command \"%s\"", argv[first]);
}
