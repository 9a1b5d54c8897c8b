"""What Ray starts in place of a worker: `python -I -S stand_in.py SOCKET SCRIPT ARGUMENTS...`.

It has the template run that script in a fork, and lives as long as the fork does.
"""

import json
import os
import socket
import sys

if __name__ == "__main__":
    with open(os.environ["RAY_AUTH_TOKEN_PATH"], "rb") as file:
        token = file.read()
    order = json.dumps([sys.argv[2:], dict(os.environ), os.getpgrp()]).encode()
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(sys.argv[1])
        line.sendall(token + order + b"\n")
        line.recv(1)
