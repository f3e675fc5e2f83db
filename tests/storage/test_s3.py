import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import pytest

from infra.services import BUCKET
from spanflow.errors import InputError, ServiceError, UnavailableError
from spanflow.storage import s3

pytest_plugins = ["tests.support.stack"]
pytestmark = pytest.mark.slow

OPERATIONS = pytest.mark.parametrize(
    "operation",
    [lambda uri, path: s3.list_objects(uri), s3.download, lambda uri, path: s3.upload(path, uri)],
    ids=["list", "download", "upload"],
)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "file"
    path.write_text("पुराना")
    return path


def put(objects):
    client = boto3.Session().client("s3")

    def one(uri):
        client.put_object(Bucket=BUCKET, Key=uri.removeprefix(f"s3://{BUCKET}/"), Body=objects[uri])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(one, objects))


def uris(objects):
    return [item.uri for item in objects]


@pytest.mark.parametrize("name", ["a.csv", "नया डेटा/a b+c.csv", "what?#100%25.csv"])
def test_an_object_comes_back_whatever_its_name(s3_prefix, file, tmp_path, name):
    s3.upload(file, f"{s3_prefix}/{name}")
    [found] = s3.list_objects(s3_prefix)
    assert (found.uri, found.size) == (f"{s3_prefix}/{name}", file.stat().st_size)
    assert s3.list_objects(found.uri) == [found]
    s3.download(found.uri, tmp_path / "new" / "copy")
    assert (tmp_path / "new" / "copy").read_text() == "पुराना"


def test_a_change_of_the_same_size_changes_the_etag(s3_prefix):
    put({f"{s3_prefix}/a": b"one"})
    before = s3.list_objects(s3_prefix)
    put({f"{s3_prefix}/a": b"two"})
    assert s3.list_objects(s3_prefix)[0].etag != before[0].etag


@pytest.mark.parametrize("slash", ["", "/"])
def test_a_prefix_is_a_folder_without_its_markers_or_its_namesakes(s3_prefix, slash):
    names = ["train/", "train/b", "train/a/", "train/a/c", "train/d_$folder$", "train2/e", "train.csv"]
    put({f"{s3_prefix}/{name}": b"" for name in names})
    assert uris(s3.list_objects(f"{s3_prefix}/train{slash}")) == [f"{s3_prefix}/train/a/c", f"{s3_prefix}/train/b"]


def test_a_listing_goes_past_the_first_page(s3_prefix):
    objects = {f"{s3_prefix}/{number:04}": b"" for number in range(1003)}
    put(objects)
    assert uris(s3.list_objects(s3_prefix)) == list(objects)


def test_a_missing_object_is_named_and_the_old_copy_stays(s3_prefix, file):
    assert s3.objects_under(s3_prefix) == []
    with pytest.raises(UnavailableError, match=f"{s3_prefix}: there is no such object"):
        s3.list_objects(s3_prefix)
    with pytest.raises(UnavailableError, match=f"{s3_prefix}/a: there is no such object"):
        s3.download(f"{s3_prefix}/a", file)
    assert list(file.parent.iterdir()) == [file]
    assert file.read_text() == "पुराना"


@pytest.mark.parametrize("operation", [lambda uri, path: s3.list_objects(uri), s3.download], ids=["list", "download"])
def test_a_missing_bucket_is_named(s3_prefix, file, operation):
    with pytest.raises(UnavailableError, match="there is no bucket 'absent'"):
        operation("s3://absent/a", file)


@OPERATIONS
@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_wrong_keys_are_named(s3_prefix, file, monkeypatch, operation, variable):
    monkeypatch.setenv(variable, "mistyped")
    with pytest.raises(InputError, match="S3 refused the keys"):
        operation(f"{s3_prefix}/a", file)


@OPERATIONS
def test_missing_keys_are_named(s3_prefix, file, tmp_path, monkeypatch, operation):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(InputError, match="no keys for S3 were found"):
        operation(f"{s3_prefix}/a", file)


@pytest.mark.parametrize("uri", ["s3://", "s3:///a", "s3:/bucket/a", "s3://my bucket/a"])
def test_a_malformed_address_is_bad_input(s3_prefix, uri):
    with pytest.raises(InputError, match=r"not an S3 address|Invalid bucket name"):
        s3.list_objects(uri)


def test_a_server_that_is_down_is_a_passing_fault(s3_prefix, stack, file, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    uri = f"{s3_prefix}/a"
    s3.upload(file, uri)
    stack.stop("s3")
    for operation in (lambda: s3.list_objects(uri), lambda: s3.download(uri, file), lambda: s3.upload(file, uri)):
        with pytest.raises(ServiceError, match="the S3 server does not answer"):
            operation()
    stack.start("s3")
    file.unlink()
    s3.download(uri, file)
    assert file.read_text() == "पुराना"


@pytest.fixture
def answers(monkeypatch):
    """The statuses that a struggling server will give, in order."""
    statuses = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(statuses.pop(0))
            self.send_header("ETag", '"tag"')
            self.send_header("Content-Length", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
        yield statuses
        server.shutdown()


def test_a_busy_server_is_asked_again_and_then_reported(answers):
    answers += [503, 200, 503, 503]
    assert s3.list_objects("s3://bucket/a") == [s3.S3Object("s3://bucket/a", "tag", 0)]
    with pytest.raises(ServiceError, match="failing or busy"):
        s3.list_objects("s3://bucket/a")
