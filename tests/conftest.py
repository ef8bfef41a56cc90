import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.service import Service
from tests.support.workspace import Workspace

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def service():
    with Service() as service:
        yield service


@pytest.fixture
def work(tmp_path, service):
    return Workspace(tmp_path, service.url)


@pytest.fixture
def corpus():
    if not os.environ.get("CITEMAP_SYNC_CORPUS"):
        pytest.skip("CITEMAP_SYNC_CORPUS is not set")
    return Path(os.environ["CITEMAP_SYNC_CORPUS"])
