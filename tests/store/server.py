"""moto's S3 server on loopback."""

import logging
import os
import threading
from contextlib import contextmanager

import pytest
from werkzeug import Request, Response
from werkzeug.serving import make_server


class Gateway:
    """Stands before moto. A test may set `answer(request, forward)` to behave as S3 can."""

    def __init__(self):
        from moto.server import create_backend_app

        self.moto, self.answer = create_backend_app("s3"), None
        self.lock = threading.Lock()  # S3's requests are atomic, and moto's are not

    def __call__(self, environ, start_response):
        def forward():
            with self.lock:
                return Response.from_app(self.moto, environ, buffered=True)

        response = self.answer(Request(environ), forward) if self.answer else forward()
        return response(environ, start_response)


def refusal(status, code):
    body = f"<Error><Code>{code}</Code><Message>No</Message></Error>"
    return Response(body, status, content_type="application/xml")


@contextmanager
def serving(gateway, folder):
    """The URL of a bucket, for this process and those it starts meanwhile."""
    import s3fs

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, gateway, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
        "AWS_ACCESS_KEY_ID": "dummy-key-id",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": f"{folder}/absent",
        "AWS_SHARED_CREDENTIALS_FILE": f"{folder}/absent",
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
            patch.delenv(name)
        for name, value in environment.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        s3fs.S3FileSystem().mkdir("bucket")
        yield "s3://bucket"
    server.shutdown()
