"""The fuzzers of the protocol start from every message."""

from tools import scenes
from tools.versions import protocol


def test_the_scenes_cause_every_message(tmp_path):
    scenes.record_all(tmp_path)
    lines = [line for path in tmp_path.glob("*.stream") for line in path.read_text().splitlines()]
    caused = {int.from_bytes(bytes.fromhex(line.split()[1][:4]), "little") for line in lines}
    missing = {name for number, name in protocol.message_names().items() if number not in caused}
    # They come only after 32 MiB of held commands, which is no seed.
    missing -= {"stream_is_full", "stream_await_room"}
    # It exists only over PCI, where no scene is recorded.
    missing -= {"loan_return"}
    # It has no reply, and the worker's fuzzer has it from the descriptions.
    missing -= {"library_call_in_order"}
    assert not missing, "Make a scene in scenes.c cause these."
