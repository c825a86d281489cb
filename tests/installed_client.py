"""Uses an installed client against the service at INSIGNIA_URL. `tests.installed` runs it."""

import asyncio
import io
import sys
import uuid

from insignia import AsyncClient, Client, duplicates

mark, photo = sys.argv[1:]
name = f"client-{uuid.uuid4().hex[:8]}"


async def recognize():
    async with AsyncClient() as client:
        return await client.recognize(name, photo)


with Client() as client:
    client.teach(name, mark, label="Acme")
    result = client.recognize(name, photo)
    assert result.best.label == asyncio.run(recognize()).best.label == "Acme"
    assert result.saliency("Acme").shape[::-1] == result.draw().size
    result.draw().save(tiff := io.BytesIO(), "TIFF")
    assert client.recognize(name, tiff.getvalue()).draw()
    assert not duplicates.find(client, name).groups
