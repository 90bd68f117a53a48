"""Clients of a test's own server that stop half way."""

import http.client
import json
import socket
from urllib.parse import urlsplit


def opened(url, sent=b""):
    connection = socket.create_connection((urlsplit(url).hostname, urlsplit(url).port), timeout=30)
    connection.sendall(sent)
    return connection


def upload_begun(url, token, size, path="/verify?name=john"):
    """The server has asked for a body of `size` bytes, and none is sent."""
    head = (
        f"POST {path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {token}\r\nContent-Length: {size}\r\n"
    )
    connection = opened(url, f"{head}Expect: 100-continue\r\n\r\n".encode())
    assert connection.recv(25, socket.MSG_WAITALL) == b"HTTP/1.1 100 Continue\r\n\r\n"
    return connection


def answer(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, json.load(reply)
