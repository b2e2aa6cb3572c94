"""Over a stream, a tenant sends a module once."""

PADDING = 100_000


def entries(host):
    return sorted(host.rig.state.glob("**/modules/*"))


def run_kernel(host, tenant, **variables):
    guest = host.guest(tenant, **variables)
    function = guest.get("cuModuleGetFunction", guest.load(4, PADDING), b"peek")
    source, target = guest.allocate(4), guest.allocate(4)
    guest.fill(source, 4, 5)
    guest.launch_peek(function, source, target)
    assert guest.distinct_bytes(target, 4) == [5]
    assert guest.finish() == []


def test_a_module_is_kept_for_its_own_tenant_and_checked(host):
    # This makes channels behave like those that cross a network.
    host.start(VGPU_DISABLE="zero-copy")
    run_kernel(host, "a", VGPU_DISABLE="module-cache")
    assert entries(host) == []
    run_kernel(host, "a")
    (entry,) = entries(host)
    stored, image = entry.stat(), entry.read_bytes()

    run_kernel(host, "b")
    assert len(entries(host)) == 2
    assert entry.stat().st_mtime_ns == stored.st_mtime_ns, "only its own tenant uses it"
    run_kernel(host, "a")
    assert entry.stat().st_mtime_ns > stored.st_mtime_ns
    assert entry.stat().st_ino == stored.st_ino, "it was read, and not stored again"

    entry.write_bytes(image.replace(b"[b], v", b"[b], 0"))
    run_kernel(host, "a")
    host.daemon.wait_for("the cached module .* is corrupt")
    assert entry.read_bytes() == image


def test_shared_memory_needs_no_cache(host):
    host.start()
    run_kernel(host, "a")
    assert entries(host) == []


def test_one_program_cannot_flood_the_log(host):
    host.start(VGPU_DISABLE="zero-copy", VGPU_MODULE_CACHE_MIB="plenty")
    guest = host.guest()
    for extra in range(20):
        assert isinstance(guest.load(4, PADDING + extra), int)
    assert host.daemon.output().count("VGPU_MODULE_CACHE_MIB is") == 8
