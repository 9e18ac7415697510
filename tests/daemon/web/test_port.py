import asyncio
import socket

from aiohttp import ClientSession, web

from minewater.daemon.web import port
from tests.support.waiting import free_port


def test_a_port_that_the_event_loop_closes_is_opened_again(monkeypatch):
    monkeypatch.setattr(port, "LOOK_EVERY_S", 0.01)
    address = "127.0.0.1", free_port()

    async def status_after_a_failed_accept():
        loop, runner = asyncio.get_running_loop(), web.AppRunner(web.Application())
        await runner.setup()
        await web.SockSite(runner, listener := socket.create_server(address)).start()
        keeper = asyncio.create_task(port.keep_listening(runner, *address))
        # As the loop on Windows does: it closes the socket, and does not tell the server.
        loop._stop_serving(listener)
        monkeypatch.setattr(loop, "_stop_serving", lambda sock: sock.close())
        reopened = asyncio.Event()
        monkeypatch.setattr(port.log, "warning", lambda *_: reopened.set())
        await asyncio.wait_for(reopened.wait(), 10)
        async with ClientSession() as client, client.get("http://{}:{}".format(*address)) as reply:
            status = reply.status
        keeper.cancel()
        await runner.cleanup()
        return status

    assert asyncio.run(status_after_a_failed_accept()) == 404
