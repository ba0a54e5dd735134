"""Parsers for `isolated` that misbehave on request."""

import os
import socket
import time


def parse(data, then=None, target=None):
    print("noise")
    yield data.upper()
    yield str(os.getpid()).encode()
    if then == "hang":
        time.sleep(600)
    elif then == "crash":
        os.abort()
    elif then == "raise":
        raise ValueError("damaged\ntable")
    elif then == "connect":
        socket.create_connection(("127.0.0.1", target)).close()
    elif then:
        open(target, then).close()
