/*
 * The dispatcher's loop: it takes the guest's commands, looks after those that are held and the
 * jobs, and sleeps. It never waits for the device.
 */
#pragma once

_Noreturn void serve_forever(void);
