from tests.cluster.conftest import site  # noqa: F401
