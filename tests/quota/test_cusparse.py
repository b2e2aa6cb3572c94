"""What cuSPARSE costs in round trips, and what vgpu itself refuses of it."""

import re

import pytest

ALLOC_FAILED, INVALID_VALUE, NOT_SUPPORTED = 2, 3, 10
INDEX_32I, FLOAT, TRANSPOSE = 2, 0, 1


class Cusparse:
    """cusparse.SpMV(...) gives its status. Its matrices have no entries, and its scalars are 0."""

    def __init__(self, guest):
        self.guest, self.room, self.zero = guest, guest.new_pages(4096), guest.new_pages(4096)
        self.memory = guest.allocate(1 << 20)
        assert guest.call("cuMemsetD8_v2", self.memory, 0, 1 << 20) is None
        self.handle = self.make("Create")

    def evaluate(self, expression):
        self.guest.send(expression)
        return self.guest.receive()

    def __getattr__(self, name):
        function = f"ctypes.CDLL('libcusparse.so.12').cusparse{name}"
        return lambda *words: self.evaluate(f"{function}(*map(c_uint64, {words}))")

    def make(self, name, *words):
        assert getattr(self, name)(self.room, *words) == 0
        return self.evaluate(f"c_uint64.from_address({self.room}).value")

    def operands(self, order, offsets=None):
        """A square matrix and two vectors."""
        arrays = offsets or self.memory, 0, 0
        matrix = self.make("CreateCsr", order, order, 0, *arrays, INDEX_32I, INDEX_32I, 0, FLOAT)
        vectors = (self.make("CreateDnVec", order, self.memory + at, FLOAT) for at in (4096, 8192))
        return matrix, *vectors

    def solve(self, step, plan, operands, *buffer):
        arguments = self.handle, 0, self.zero, *operands, FLOAT, 0, plan, *buffer
        return getattr(self, f"SpSV_{step}")(*arguments)

    def sort(self, buffer):
        return self.XcoosortByRow(self.handle, 4, 4, 4, *[self.memory] * 3, buffer)

    def analyse_blocks(self, info, operation, rows, count):
        matrix = self.make("CreateMatDescr"), *[self.memory] * 3, 2
        problem = self.handle, 0, operation, rows, count, *matrix
        return self.Sbsrsv2_analysis(*problem, info, 0, self.memory + 4096)


@pytest.fixture
def cusparse(host, tmp_path):
    host.start()
    return Cusparse(host.guest(VGPU_TRACE=str(tmp_path / "trace")))


def test_only_the_first_product_of_a_shape_waits_wherever_its_arrays_are(cusparse, tmp_path):
    for order, offset in (4, 0), (4, 512), (5, 0):
        a, x, y = cusparse.operands(order, cusparse.memory + offset)
        product = cusparse.handle, 0, cusparse.zero, a, x, cusparse.zero, y, FLOAT, 0
        assert cusparse.SpMV_bufferSize(*product, cusparse.room) == 0
        assert cusparse.SpMV(*product, cusparse.memory) == 0
    assert cusparse.guest.finish() == []
    trips = re.findall(r"cusparseSpMV.*round_trips=(\d+)", (tmp_path / "trace").read_text())
    assert trips == ["1", "1", "0", "0", "1", "1"]


def test_a_solve_needs_the_shape_and_the_memory_that_were_analysed(cusparse):
    plan, operands = cusparse.make("SpSV_createDescr"), cusparse.operands(4)
    pinned = cusparse.guest.get("cuMemHostAlloc", 8 << 20, 0)
    assert cusparse.solve("analysis", plan, operands, pinned) == 0
    assert cusparse.solve("solve", plan, cusparse.operands(5)) == INVALID_VALUE
    assert cusparse.guest.call("cuMemFreeHost", pinned) is None
    assert cusparse.solve("solve", plan, operands) == INVALID_VALUE
    assert cusparse.solve("analysis", plan, operands, cusparse.memory) == 0
    assert cusparse.solve("solve", plan, operands) == cusparse.SpSV_destroyDescr(plan) == 0


def test_a_sort_cannot_be_captured(cusparse):
    guest = cusparse.guest
    assert cusparse.sort(cusparse.memory + 4096) == 0
    stream = guest.get("cuStreamCreate", 1)
    assert cusparse.SetStream(cusparse.handle, stream) == 0
    assert guest.call("cuStreamBeginCapture_v2", stream, 0) is None
    assert cusparse.sort(cusparse.memory + 4096) == NOT_SUPPORTED
    assert guest.call("cuStreamEndCapture", stream, cusparse.room) is None
    (line,) = guest.finish()
    assert "Capturing cuSPARSE's analyses, sorts" in line


def test_the_indices_of_transposed_blocks_count_as_device_memory(host):
    host.start("--memory", "64M")
    cusparse = Cusparse(host.guest())
    free = cusparse.guest.cuda_memory()[1]
    info = cusparse.make("CreateBsrsv2Info")
    assert cusparse.analyse_blocks(info, TRANSPOSE, 4096, 1 << 23) == ALLOC_FAILED
    assert cusparse.analyse_blocks(info, TRANSPOSE, 1 << 20, 0) == 0
    assert free - cusparse.guest.cuda_memory()[1] in (4, 5)
    assert cusparse.DestroyBsrsv2Info(info) == 0
    assert cusparse.guest.cuda_memory()[1] == free
    (line,) = cusparse.guest.finish()
    assert "--memory" in line
