import pytest

from spkengine import kernels


@pytest.fixture(params=kernels.instruction_sets())
def _each_instruction_set(request):
    before = kernels.instruction_set()
    kernels.set_instruction_set(request.param)
    yield
    kernels.set_instruction_set(before)
