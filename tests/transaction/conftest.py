import os

import pytest

from tests.transaction.cases import make_session, no_links


@pytest.fixture
def session(tmp_path):
    return make_session(tmp_path)


@pytest.fixture(params=["link", "copy"])
def backup_kind(request, monkeypatch):
    """Runs a test as it is, and again as on a filesystem without hard links."""
    if request.param == "copy":
        monkeypatch.setattr(os, "link", no_links)
    return request.param
