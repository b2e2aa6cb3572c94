add_executable(vm-relay relay.c)
