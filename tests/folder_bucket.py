"""An S3 server on loopback whose one bucket is a folder, so that Hadoop can mount the same objects.

PySpark comes without Hadoop's S3 client. Python reaches the bucket through the real s3fs.
"""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from cluster_parts import HOST

BUCKET = "scratch"


def hadoop_mount(folder):
    """Spark's settings under which Hadoop finds s3://scratch in the ``folder``."""
    return {
        "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
        f"spark.hadoop.fs.viewfs.mounttable.{BUCKET}.linkFallback": folder.as_uri(),
    }


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    @property
    def file(self):
        return self.server.folder / unquote(urlsplit(self.path).path).removeprefix(f"/{BUCKET}").lstrip("/")

    def answer(self, status, content=b""):
        self.server.methods.add(self.command)
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", '"0"')
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def do_GET(self):
        if "list-type" in (query := parse_qs(urlsplit(self.path).query)):
            self.answer(200, self.listing(query.get("prefix", [""])[0]).encode())
        elif not self.file.is_file():
            self.answer(404, b"<Error><Code>NoSuchKey</Code><Message/></Error>")
        elif (wanted := self.headers["Range"]) is None:
            self.answer(200, self.file.read_bytes())
        else:
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            self.answer(206, self.file.read_bytes()[first : last + 1])

    do_HEAD = do_GET

    def do_PUT(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        # As with rights to a prefix alone, the bucket can be neither seen nor created.
        if self.file == self.server.folder:
            self.answer(403, b"<Error><Code>AccessDenied</Code><Message/></Error>")
            return
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_bytes(content)
        self.answer(200)

    def do_DELETE(self):
        self.file.unlink(missing_ok=True)
        self.answer(204)

    def listing(self, prefix):
        items = [
            f"<Contents><Key>{key}</Key><Size>{(self.server.folder / key).stat().st_size}</Size></Contents>"
            for key in objects(self.server.folder)
            if key.startswith(prefix)
        ]
        return f"<ListBucketResult><KeyCount>{len(items)}</KeyCount>{''.join(items)}</ListBucketResult>"

    def log_message(self, *_):
        pass


def objects(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@contextlib.contextmanager
def served(folder):
    """The server, which notes the ``methods`` of its requests."""
    with ThreadingHTTPServer((HOST, 0), _Handler) as server:
        server.folder, server.methods = folder, set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
