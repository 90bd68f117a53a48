import pytest

from voices import probe_file


@pytest.fixture
def engine(own_backend):
    return own_backend


def test_a_class_with_no_package_is_served_from_other_processes(serve):
    served, clip = serve(processes=1), probe_file("john").read_bytes()
    claims = [served.full.post(f"/verify?name={name}", content=clip).json() for name in ("john", "cori")]
    assert [claim["decision"] for claim in claims] == ["accept", "reject"]
