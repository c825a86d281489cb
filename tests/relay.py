"""A TCP relay on loopback, which can delay a client's bytes and edit a server's."""

import socket
import socketserver
import threading
import time
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port, delay=0, edit=lambda data: data):
        self.target, self.delay, self.edit = ("127.0.0.1", target_port), delay, edit
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def finish_request(self, client, _):
        with suppress(OSError), socket.create_connection(self.target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_pump, args=[client, server, self._late], daemon=True).start()
            _pump(server, client, self.edit)

    def _late(self, data):
        time.sleep(self.delay)
        return data

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def _pump(source, sink, edit):
    with suppress(OSError):
        while data := source.recv(2**20):
            sink.sendall(edit(data))
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
