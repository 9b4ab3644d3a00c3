"""An orchestrator that runs ./build.sh. Put it behind TLS: python orchestrator.py PORT"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

from dibs import DibsError, Hold

seen = {}  # Keep these in a database if there is more than one process.


def build(start):
    deployment = start["deployment"]
    env = {
        **os.environ,
        "REVISION": deployment["revision"] or "",
        "FENCE": str(deployment["fence"]),
    }
    with suppress(DibsError, RuntimeError), Hold.from_webhook(start) as hold:
        process = subprocess.Popen(
            ["./build.sh", deployment["app"]], env=env, start_new_session=True
        )
        while process.poll() is None:
            if hold.lost or hold.cancelled:
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
        if process.returncode:
            raise RuntimeError(f"build.sh exited with {process.returncode}")


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        try:
            message = Webhook(os.environ["ORCHESTRATOR_SECRET"]).verify(body, dict(self.headers))
        except WebhookVerificationError:
            return self.send_error(401)
        is_new = seen.setdefault(self.headers["webhook-id"], message) is message
        if is_new and message["type"] == "deployment.start":
            threading.Thread(target=build, args=[message["data"]]).start()
        self.send_response(202)
        return self.end_headers()


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver).serve_forever()
