/* Checks one executable or library, with the libraries that it loads. */
#pragma once

#include <stdbool.h>

enum file_role {
    ANY_FILE,
    SERVER,         /* Ollama's llama-server, which has no CUDA in it */
    SERVER_BACKEND, /* a plug-in of that, which Ollama uses only on a GPU that it was built for */
};

/* For a part of Ollama, the folders are those that it searches first. Otherwise they are NULL. */
bool check_file(const char *path, const char *first_folders, enum file_role role);

/* The path, which has no links, is a folder or an executable of Ollama's. */
bool check_ollama(const char *path, bool is_folder);
