/* Checks one executable or library, with the libraries that it loads. */
#pragma once

#include <stdbool.h>

/* For a plug-in, the folders are those that its program searches first. Otherwise they are NULL. */
bool check_file(const char *path, const char *first_folders);

/* The path, which has no links, is a folder or an executable of Ollama's. */
bool check_ollama(const char *path, bool is_folder);
