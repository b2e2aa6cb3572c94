/* The doctor's checks, in the order of the walk. Each adds findings, and is false after a fault. */
#pragma once

#include "base/address.h"
#include "cli/doctor/findings.h"

/* The device, the agent and the server. The address is NULL if the user has named none. */
bool check_chain(const char *server, const char *key_file);

/* The libraries, the host's driver, a kernel and a product, as under "vgpu run". */
bool check_device(void);

/* The CUDA libraries that a program started from here would find. */
bool check_surroundings(void);

/* An executable, a library, or Ollama's folder. A bare name is looked for on PATH. */
bool check_program(const char *program);

/* Each "ollama serve" on this machine that should have this server's GPU. */
bool check_running_ollama(void);

/* The parts of the two middle checks that load CUDA libraries, each in a process of its own. */
bool probe_device(void);
bool probe_surroundings(void);
