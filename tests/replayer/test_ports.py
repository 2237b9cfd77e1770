"""The port that a command is given stays free until the command listens."""

import socket

import pytest

from samewire.model.errors import Unverified
from samewire.replayer import ports
from samewire.replayer.ports import free_port


def test_a_command_can_bind_its_port_without_reusing_addresses():
    with free_port() as port, socket.socket() as server:
        server.bind(("127.0.0.1", port))
        server.listen()
        with socket.create_connection(("127.0.0.1", port)) as client:
            assert client.getpeername()[1] == port


def test_a_port_is_not_given_twice_though_nothing_listens_on_it_yet(monkeypatch):
    with free_port() as port:
        monkeypatch.setattr(ports, "PORTS", range(port, port + 1))
        with pytest.raises(Unverified, match=f"no port from {port}"), free_port():
            pass


def test_a_port_on_which_another_program_listens_is_not_given(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        monkeypatch.setattr(ports, "PORTS", range(port, port + 1))
        with pytest.raises(Unverified, match="is free"), free_port():
            pass
