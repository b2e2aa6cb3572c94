/* Tells a service manager that vgpud is listening, so that VMs and containers start after that. */
#pragma once

/* Does nothing unless NOTIFY_SOCKET is set. It then unsets it, to keep it from the workers. */
void notify_ready(void);
