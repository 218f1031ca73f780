from tests.data.isolation import isolated, server  # noqa: F401
