"""A call's socket, for each driver. A call has at most one, which ends with it."""

from typing import TYPE_CHECKING

import httpx2

from dibs.client.drivers import http
from dibs.client.steps import Connect, Listen, NoAnswer

if TYPE_CHECKING:
    from dibs.client.drivers.frames import Frames


class Socket:
    _response: httpx2.Response | None = None
    _frames: "Frames"

    def connect(self, pool: httpx2.Client, step: Connect) -> None:
        from dibs.client.drivers.frames import Frames, upgrade

        self.close()
        with http.expecting_answer():
            self._response = pool.send(pool.build_request(**upgrade(step)), stream=True)
        self._frames = Frames(self._response)

    def listen(self, step: Listen) -> bool:
        from dibs.client.drivers.frames import READ_SIZE, WRITE_TIMEOUT, listening

        frames = self._frames
        try:
            with listening():
                frames.stream.write(frames.to_send(), WRITE_TIMEOUT)
                return frames.has_hint(frames.stream.read(READ_SIZE, step.seconds))
        except NoAnswer:
            self.close()
            raise
        return False

    def close(self) -> None:
        if self._response:
            self._response.close()


class AsyncSocket:
    _response: httpx2.Response | None = None
    _frames: "Frames"

    @property
    def was_used(self) -> bool:
        return self._response is not None

    async def connect(self, pool: httpx2.AsyncClient, step: Connect) -> None:
        from dibs.client.drivers.frames import Frames, upgrade

        await self.close()
        with http.expecting_answer():
            self._response = await pool.send(pool.build_request(**upgrade(step)), stream=True)
        self._frames = Frames(self._response)

    async def listen(self, step: Listen) -> bool:
        from dibs.client.drivers.frames import READ_SIZE, WRITE_TIMEOUT, listening

        frames = self._frames
        try:
            with listening():
                await frames.stream.write(frames.to_send(), WRITE_TIMEOUT)
                return frames.has_hint(await frames.stream.read(READ_SIZE, step.seconds))
        except NoAnswer:
            await self.close()
            raise
        return False

    async def close(self) -> None:
        if self._response:
            await self._response.aclose()
