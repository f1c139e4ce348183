"""A threaded HTTP server on a free loopback port, and its client in another process."""

import subprocess
import sys
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Repeater(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.path.encode() * 20000)

    def log_message(self, format: str, *args: object) -> None:
        pass


def fetch_some(port: int) -> None:
    for number in range(20):
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("GET", f"/{number}")
        print(len(connection.getresponse().read()))


if len(sys.argv) > 1:
    fetch_some(int(sys.argv[1]))
else:
    with ThreadingHTTPServer(("127.0.0.1", 0), Repeater) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        subprocess.run([sys.executable, __file__, str(server.server_port)], check=True)
        server.shutdown()
