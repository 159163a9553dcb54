import jax
import pytest


@pytest.fixture(autouse=True)
def _as_users_run():
    with jax.enable_x64(False):
        yield
