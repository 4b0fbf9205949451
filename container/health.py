"""The container's health check: whether `watch` answers on this port, with or without TLS.

A degraded site passes, since a restart for one camera's sake would blind the others too.
"""

import ssl
import sys
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection

port = int(sys.argv[1])
unchecked = ssl.create_default_context()  # Its certificate bears a name, and nothing is sent.
unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE

for console in (
    HTTPConnection("127.0.0.1", port, timeout=10),
    HTTPSConnection("127.0.0.1", port, timeout=10, context=unchecked),
):
    with suppress(OSError, HTTPException):
        console.request("GET", "/healthz")
        reply = console.getresponse()
        print(reply.read().decode())
        sys.exit(reply.status != 200)
sys.exit("the console does not answer")
