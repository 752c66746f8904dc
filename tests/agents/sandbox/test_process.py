import os
import socket

from agents.sandbox.process import ForkServer


def test_a_default_socket_time_out_does_not_reach_the_channel_to_a_supervisor():
    server = ForkServer()
    socket.setdefaulttimeout(1)
    try:
        with server.connect() as channel:
            assert os.get_blocking(channel.fileno())
    finally:
        socket.setdefaulttimeout(None)
        server.close()
