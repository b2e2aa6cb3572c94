/* vgpu config: prints what a tenant's VM or container needs, in the form that its manager reads. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/command_line.h"
#include "base/text.h"
#include "cli/cdi.h"
#include "cli/commands.h"
#include "host/tenants/store.h"
#include "link/pci/host_file.h"

static const char usage[] =
    "Usage: vgpu config qemu NAME      print the arguments to add to QEMU's command line\n"
    "       vgpu config libvirt NAME   print the XML to add with \"virsh edit\"\n"
    "       vgpu config cdi NAME       print a CDI spec, for Podman, Docker and Kubernetes\n"
    "\n"
    "A VM gets the tenant's pci: address, or else its vsock: one. A container gets its unix:\n"
    "address, which must be alone in its folder.\n"
    "\n" STATE_OPTION_HELP "\n"
    "Example: vgpu tenant add vm1 --listen pci:/dev/shm/vgpu-vm1 && vgpu config libvirt vm1\n"
    "         vgpu tenant add web --listen unix:/run/vgpu/containers/web/vgpu.sock\n"
    "         vgpu config cdi web > /etc/cdi/vgpu-web.json\n"
    "         podman run --device vgpu.local/tenant=web IMAGE\n";

struct arguments {
    char words[4][1000];
    size_t count;
};

/* A file that is already there keeps its size. */
static uint64_t region_size(const char *file)
{
    struct stat status;
    bool sized = stat(file, &status) == 0 && status.st_size > 0;
    return sized ? (uint64_t)status.st_size : PCI_DEFAULT_SIZE;
}

static struct arguments qemu_arguments(const struct address *address)
{
    struct arguments arguments = {{"-device"}, 2};
    if (address->kind == ADDRESS_VSOCK) {
        snprintf(arguments.words[1], sizeof arguments.words[1], "vhost-vsock-pci,guest-cid=%u",
                 address->cid);
        return arguments;
    }
    /* QEMU reads a doubled comma as a plain one. */
    char path[2 * sizeof address->text], *end = path;
    for (const char *c = address_path(address); *c; c++)
        end = *c == ',' ? stpcpy(end, ",,") : mempcpy(end, c, 1);
    *end = '\0';
    arguments =
        (struct arguments){{"-object", "", "-device", "ivshmem-plain,memdev=vgpu,addr=05.0"}, 4};
    snprintf(arguments.words[1], sizeof arguments.words[1],
             "memory-backend-file,id=vgpu,mem-path=%s,size=%" PRIu64 "M,share=on", path,
             region_size(address_path(address)) / MIB);
    return arguments;
}

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

static void print_for_shell(const char *word, FILE *output)
{
    if (!word[strspn(word, WORD_CHARACTERS "/,=:")]) {
        fputs(word, output);
        return;
    }
    fputc('\'', output);
    for (; *word; word++)
        fprintf(output, *word == '\'' ? "'\\%c'" : "%c", *word);
    fputc('\'', output);
}

static void print_qemu(const struct address *address)
{
    struct arguments arguments = qemu_arguments(address);
    for (size_t i = 0; i < arguments.count; i++) {
        print_for_shell(arguments.words[i], stdout);
        putchar(i + 1 < arguments.count ? ' ' : '\n');
    }
}

static void print_for_xml(const char *text)
{
    for (; *text; text++)
        printf(strchr("<>&'\"\t\n\r", *text) ? "&#%d;" : "%c", *text);
}

/* libvirt's own shmem device takes only a plain name, which it looks for in /dev/shm. */
static const char *shmem_name(const char *file)
{
    static const char folder[] = "/dev/shm/";
    if (strncmp(file, folder, strlen(folder)) != 0)
        return NULL;
    const char *name = file + strlen(folder);
    return name[strspn(name, WORD_CHARACTERS)] ? NULL : name;
}

static void print_libvirt(const struct address *address)
{
    if (address->kind == ADDRESS_VSOCK) {
        printf("<!-- Add inside <devices>. -->\n"
               "<vsock model='virtio'>\n"
               "  <cid auto='no' address='%u'/>\n"
               "</vsock>\n",
               address->cid);
        return;
    }
    const char *file = address_path(address);
    if (shmem_name(file)) {
        printf("<!-- Add inside <devices>. If slot 5 is taken, leave out the address. -->\n"
               "<shmem name='%s'>\n"
               "  <model type='ivshmem-plain'/>\n"
               "  <size unit='M'>%" PRIu64 "</size>\n"
               "  <address type='pci' domain='0x0000' bus='0x00' slot='0x05' function='0x0'/>\n"
               "</shmem>\n",
               shmem_name(file), region_size(file) / MIB);
        return;
    }
    puts("<!-- Add inside <domain>, and let QEMU's user read and write the file. -->\n"
         "<qemu:commandline xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>");
    struct arguments arguments = qemu_arguments(address);
    for (size_t i = 0; i < arguments.count; i++) {
        fputs("  <qemu:arg value='", stdout);
        print_for_xml(arguments.words[i]);
        puts("'/>");
    }
    puts("</qemu:commandline>");
}

static const struct address *first_of_kind(const struct tenant *tenant, enum address_kind kind)
{
    for (size_t i = 0; i < tenant->address_count; i++)
        if (tenant->addresses[i].kind == kind)
            return &tenant->addresses[i];
    return NULL;
}

/*
 * "set" replaces the addresses, so the command repeats them. That may be too long for an error, so
 * it is printed here, and the error is left empty.
 */
static bool suggest_address(const struct tenant *tenant, const char *state, const char *address,
                            struct error *cause)
{
    fprintf(stderr, "vgpu: %s run: vgpu tenant set %s --listen %s", text_make_safe(cause->text),
            tenant->key.tenant, address);
    for (size_t i = 0; i < tenant->address_count; i++) {
        fputs(" --listen ", stderr);
        struct address shown = tenant->addresses[i];
        print_for_shell(text_make_safe(shown.text), stderr);
    }
    if (state) {
        fputs(" --state ", stderr);
        print_for_shell(state, stderr);
    }
    fputc('\n', stderr);
    *cause = (struct error){0};
    return false;
}

static bool print_for_vm(void (*print)(const struct address *), const struct tenant *tenant,
                         const char *state, struct error *error)
{
    const struct address *address = first_of_kind(tenant, ADDRESS_PCI);
    address = address ? address : first_of_kind(tenant, ADDRESS_VSOCK);
    if (!address) {
        char wanted[128];
        snprintf(wanted, sizeof wanted, "pci:/dev/shm/vgpu-%s", tenant->key.tenant);
        fail(error,
             "%s has no pci: or vsock: address, and other kinds need no device. For the fastest "
             "link,",
             tenant->key.tenant);
        return suggest_address(tenant, state, wanted, error);
    }
    /* XML must be UTF-8. QEMU takes any bytes. */
    if (print == print_libvirt ? !text_is_plain(address->text) : text_has_controls(address->text))
        return fail(
            error,
            "%.200s holds a control character, or is not UTF-8. Give it a plainer path with "
            "\"vgpu tenant set %s --listen\".",
            address->text, tenant->key.tenant);
    if (address->kind == ADDRESS_PCI && !pci_size_check(region_size(address_path(address)), error))
        return fail_context(error, "cannot use %.200s", address->text);
    print(address);
    return true;
}

static bool print_for_container(const struct tenant *tenant, const char *state, struct error *error)
{
    struct error cause;
    const struct address *socket = cdi_socket(state, tenant, &cause);
    if (socket)
        return cdi_print(tenant->key.tenant, socket, error);
    char wanted[128];
    snprintf(wanted, sizeof wanted, "unix:/run/vgpu/containers/%s/vgpu.sock", tenant->key.tenant);
    fail(error, "%.400s. For a socket that is alone in its folder,", cause.text);
    return suggest_address(tenant, state, wanted, error);
}

/* An empty error means that the cause has been printed. */
static bool print_config(const char *form, const char *state, const char *name, struct error *error)
{
    static struct tenant tenant;
    if (!tenant_name_check(name, error) || !tenant_read(state, name, &tenant, error))
        return false;
    bool printed = !strcmp(form, "cdi")
                       ? print_for_container(&tenant, state, error)
                       : print_for_vm(!strcmp(form, "qemu") ? print_qemu : print_libvirt, &tenant,
                                      state, error);
    return printed &&
           (fflush(stdout) == 0 || fail(error, "cannot write the output: %s", strerror(errno)));
}

int command_config(int argc, char **argv)
{
    const struct command_line line = {
        "vgpu config", usage,
        (const struct option[]){{"state", required_argument, NULL, 's'}, {0}}};
    const char *state = NULL;
    struct words words = {.most = 2};
    while (command_line_next_among(&line, argc, argv, &words))
        state = optarg;
    const char *form = words.at[0], *name = words.at[1];
    if (!form || !name ||
        (strcmp(form, "qemu") != 0 && strcmp(form, "libvirt") != 0 && strcmp(form, "cdi") != 0))
        command_line_refuse(&line, "say qemu, libvirt or cdi, and then a tenant's name");
    struct error error;
    if (print_config(form, state, name, &error))
        return EXIT_SUCCESS;
    if (*error.text)
        log_line("vgpu", "%s", error.text);
    return EXIT_FAILURE;
}
