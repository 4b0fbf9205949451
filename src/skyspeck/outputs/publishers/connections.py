"""TCP connections to servers that may speak at any time, or hang up."""

import socket
import ssl
from contextlib import suppress

from skyspeck.outputs.publishers.events import DeliveryError, RefusalError

TIMEOUT_S = 5.0
MOST_READS = 64


class TooLargeError(RefusalError):
    """The receiver has stated a limit that this message passes, so no retry can help."""


def connect(address: tuple[str, int], tls: ssl.SSLContext | None, name: str = "") -> socket.socket:
    """`name` is the one that the server's certificate bears, if that is not its address."""
    stream = socket.create_connection(address, TIMEOUT_S)
    try:
        return tls.wrap_socket(stream, server_hostname=name or address[0]) if tls else stream
    except ssl.SSLCertVerificationError as error:
        if "mismatch" in error.verify_message:
            advice = "give the name that it bears as server_name"
        else:
            advice = "give its authority as ca"
        cause = error.verify_message.rstrip(".")
        raise DeliveryError(f"the server's certificate is refused ({cause}); {advice}") from error


def received(stream: socket.socket, wait_s: float = 0.0) -> bytes:
    """What the server has sent since the last call. Reading also shows that it has left."""
    pieces: list[bytes] = []
    try:
        with suppress(BlockingIOError, TimeoutError, ssl.SSLWantReadError):
            while len(pieces) < MOST_READS:
                stream.settimeout(0 if pieces else wait_s)
                if piece := stream.recv(65536):
                    pieces.append(piece)
                elif pieces:  # Return what the server sent before it closed.
                    break
                else:
                    raise DeliveryError("the server closed the connection")
    except ssl.SSLError as error:  # TLS 1.3 refuses a client only after the handshake.
        cause = (error.reason or "").lower().replace("_", " ")
        raise DeliveryError(f"the server ended the connection: {cause}") from error
    stream.settimeout(TIMEOUT_S)
    return b"".join(pieces)
