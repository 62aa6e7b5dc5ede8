import pytest

from review.servers import SERVERS


@pytest.fixture(params=SERVERS)
def server(request, project):
    """One of the three hosts."""
    found = SERVERS[request.param](project.home)
    found.name = request.param
    yield found
    found.close()
