/* The links up to the server: the PCI device, the agent, and a channel from vgpud. */
#include <stdio.h>

#include "cli/doctor/checks.h"
#include "cli/machine.h"
#include "cli/server.h"
#include "link/pci/device.h"
#include "link/stream/key.h"

/* The name is the address that the user knows. A private agent's socket means nothing to them. */
static bool check_server(const char *socket, const char *name)
{
    check_begin("server");
    snprintf(findings->socket, sizeof findings->socket, "%s", socket);
    struct bus_address bus;
    struct error error;
    if (!server_answers(socket, name != socket, &bus, &error))
        return found(FAULT, "%s", error.text);
    if (!bus.known)
        return found(OK, "%s grants a channel", name);
    return found(OK, "%s grants a channel, through the PCI device at %04x:%02x:%02x.0", name,
                 bus.domain, bus.bus, bus.device);
}

static bool check_pci_device(const struct address *address)
{
    check_begin("device");
    struct pci_device device;
    struct error error;
    if (!pci_device_open(&device, address_path(address), PCI_BUS_FOLDER, &error))
        return found(FAULT, "%s", error.text);
    if (device.slow)
        found(WARNING, "%s. Load the vgpu_guest module for full speed.", device.description);
    else
        found(OK, "%s", device.description);
    pci_device_close(&device);
    return true;
}

/* An empty error means that the server has printed the cause itself. */
static bool did_not_start(const char *what, const struct error *error)
{
    findings->server = (struct private_server){0};
    return found(FAULT, "%s did not start: %s", what,
                 *error->text ? error->text : "its message on stderr says why.");
}

static bool check_agent(const struct address *address, const char *key_file)
{
    check_begin("agent");
    struct key key;
    struct error error;
    if (key_file && !key_read(key_file, &key, &error))
        return found(FAULT, "%s", error.text);
    if (!private_agent_start(&findings->server, address->text, key_file, &error))
        return did_not_start("an agent", &error);
    return found(OK, "started one for %s, as \"vgpu run\" does", address->text);
}

static bool check_without_server(void)
{
    struct error error;
    if (!private_daemon_start(&findings->server, machine_backend(), &error))
        return did_not_start("a private vgpud", &error);
    found(
        WARNING,
        "none is named and " DEFAULT_SOCKET " does not exist. For a shared GPU, start vgpud or "
        "\"vgpu agent\", or set VGPU_SERVER. Until then \"vgpu run\" starts a private server on %s",
        findings->server.device);
    return check_server(findings->server.address, "the private server");
}

bool check_chain(const char *server, const char *key_file)
{
    server = server ? server : server_default();
    if (!server)
        return check_without_server();
    struct address address;
    struct error error;
    if (!address_parse(server, &address, &error))
        return found(FAULT, "%s", error.text);
    if (address.kind == ADDRESS_UNIX)
        return check_server(address.text, address.text);
    return (address.kind != ADDRESS_PCI || check_pci_device(&address)) &&
           check_agent(&address, key_file) && check_server(findings->server.address, address.text);
}
