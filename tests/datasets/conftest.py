from tests.client.conftest import client, insignia

__all__ = ["client", "insignia"]
