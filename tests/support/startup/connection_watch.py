"""Importing this makes a process log where it connects, and refuse to go beyond loopback."""

import ipaddress
import os
import socket
import sys

_LOG = os.open(os.environ["WATCH_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def _note(kind, detail):
    os.write(_LOG, f"{kind} {' '.join(str(detail).split())[:300]}\n".encode())


def _is_local(host):
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("", "localhost", socket.gethostname())
    return address.is_loopback or address.is_unspecified


def _watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0]:
        host = arguments[0]
    else:
        return
    host = os.fsdecode(host)
    _note("local" if _is_local(host) else "outside", f"{host} {sys.orig_argv}")
    if not _is_local(host):
        raise PermissionError(f"{host} is beyond loopback")


_note("process", " ".join(sys.orig_argv[1:]))
sys.addaudithook(_watch)
