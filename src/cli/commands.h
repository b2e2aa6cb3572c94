/* The subcommands of vgpu. Each takes the words from its own name on, and gives the exit status. */
#pragma once

int command_agent(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_config(int argc, char **argv);
int command_install(int argc, char **argv);
int command_run(int argc, char **argv);
int command_smi(int argc, char **argv);
int command_tenant(int argc, char **argv);
int command_top(int argc, char **argv);
int command_uninstall(int argc, char **argv);
int command_wait(int argc, char **argv);

/* What vgpu does when it is started under this name. */
int command_nvidia_smi(int argc, char **argv);
