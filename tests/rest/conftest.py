from tests.support.serving import client, http, replay  # noqa: F401
