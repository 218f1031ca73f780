from tests.experiments.conftest import tiny  # noqa: F401
