"""Archives, PDF files, images and base64 are compared by what they hold, and not by their stamps."""

import base64
import bz2
import gzip
import io
import json
import lzma
import tarfile
import uuid
import zlib

import pytest

from samewire.bodies.document import Document
from samewire.model.text import to_text
from samewire.vault import Vault
from support.paper import REDACTION, ask, compared, play, recorded, say

PASSWORD = "Damson-Wharf-6203"


def places(old, new):
    answers = (say(to_text(data), Content_Type="application/octet-stream") for data in (old, new))
    return [place for place, _ in compared(*answers).places]


def tar(stamp, text=b"total 1999", name="a.txt", mode=0o644, link="a.txt"):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        file, pointer = tarfile.TarInfo(name), tarfile.TarInfo("latest")
        file.size, file.mtime, file.mode, file.uid = len(text), stamp + 0.5, mode, stamp
        pointer.type, pointer.linkname, pointer.mtime = tarfile.SYMTYPE, link, stamp
        archive.addfile(file, io.BytesIO(text))
        archive.addfile(pointer)
    return out.getvalue()


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_a_tar_archive_is_compared_by_its_members(compress):
    old = compress(tar(1))
    assert not places(old, compress(tar(2)))
    assert places(old, compress(tar(2, text=b"total 2499"))) == ["$['a.txt']"]
    for change in ({"name": "b.txt"}, {"mode": 0o755}, {"link": "b.txt"}):
        assert places(old, compress(tar(2, **change)))
    assert places(old, compress(tar(2))[:-9])


def test_a_compressed_file_is_compared_by_its_content_and_is_not_shown():
    old = gzip.compress(f"password={PASSWORD}".encode(), mtime=1)
    assert not places(old, gzip.compress(f"password={PASSWORD}".encode(), 1, mtime=2))
    assert places(old, gzip.compress(b"password=other", mtime=1))
    assert places(old, bz2.compress(f"password={PASSWORD}".encode()))
    assert PASSWORD not in repr(Document(to_text(old)).tree)


def test_members_after_a_damaged_header_still_count():
    old, new = (tar(1, link=link).replace(b"latest", b"broken") for link in "ab")
    assert places(old, new)


def pdf(stamp, total=1999, title="Invoice"):
    """Its stamps have another length each time. Some stand in plain, and some in compressed streams."""

    def stream(head, text):
        data = zlib.compress(text.encode())
        return b"<< %s /Filter /FlateDecode /Length %d >>\nstream\n%s\nendstream" % (head, len(data), data)

    date, mark = f"D:2027011{stamp}080000" + "Z" * stamp, uuid.uuid4()
    objects = [
        stream(b"", f"{total} 720 Td (Total) Tj"),
        stream(b"/Type /ObjStm /First %d" % stamp, f"7 0 8 {len(date)} << /CreationDate ({date}) /Title ({title}) >>"),
        stream(b"/Type /Metadata", f'<a xmp:ModifyDate="{date}"><xmpMM:DocumentID>{mark}</xmpMM:DocumentID></a>'),
        f"<< /ModDate ({date}) >>".encode(),
        stream(b"/Type /XRef", date),
    ]
    body = b"%PDF-1.5\n" + b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(objects, 1))
    end = (
        f"xref\n0 1\n{len(body):010} 00000 n \ntrailer\n<< /ID [<{mark.hex}> (a\\)]{stamp})] >>\nstartxref\n{len(body)}"
    )
    return body + end.encode() + b"\n%%EOF\n"


def test_a_pdf_is_compared_without_its_stamps():
    assert not places(pdf(1), pdf(2))
    assert places(pdf(1), pdf(2, total=2499)) and places(pdf(1), pdf(2, title="Receipt"))
    assert places(pdf(1), pdf(2)[:-7])
    assert PASSWORD not in Document(to_text(pdf(1, title=PASSWORD))).tree


def png(day, pixels=b"abc", title=b"Chart"):
    chunks = [
        b"tIME\x07\xeb\x01%c\0\0\0" % day,
        b"tEXtdate:create\x002027-01-%d" % day,
        b"tEXtTitle\0" + title,
        b"eXIf2027:01:%02d 08:00:00\0" % day,
        b"IDAT" + pixels,
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)


def jpeg(day, pixels=b"abc", title=b"Chart"):
    return b"\xff\xd8\xff\xe1\0\x40Exif\0\0%s\x002027:01:%02d 08:00:00\0\xff\xda%s\xff\xd9" % (title, day, pixels)


@pytest.mark.parametrize("image", [png, jpeg])
def test_an_image_is_compared_without_its_dates(image):
    assert not places(image(1), image(12))
    for other in (image(12, pixels=b"abd"), image(12, title=b"Graph"), image(12)[:-1]):
        assert places(image(1), other)


@pytest.mark.parametrize("make", [lambda stamp: gzip.compress(tar(stamp)), tar, pdf], ids=["tar.gz", "tar", "PDF"])
def test_what_opens_to_too_much_is_compared_as_it_stands(make, monkeypatch):
    monkeypatch.setattr("samewire.bodies.stamps.MOST_BYTES", 5)
    monkeypatch.setattr("samewire.bodies.archives.MOST_BYTES", 5)
    assert places(make(1), make(2))


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


def in_gzip(text):
    return base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()


OLD, NEW = "1f0c7a52-93be-4d11-8a6e-5c2b7d90e4f3", "7be3d1c9-04af-4e58-b2d7-91a6c3f8052e"
JSON = '{{"order_id": "{}", "total": {}, "password": "Damson-Wharf-6203"}}'
XML = "<order><id>{}</id><total>{}</total><password>Damson-Wharf-6203</password></order>"


@pytest.mark.parametrize("wrap", [in_base64, in_gzip])
@pytest.mark.parametrize("document", [JSON, XML], ids=["JSON", "XML"])
@pytest.mark.parametrize("within", [str, lambda value: {"data": value}], ids=["body", "value"])
def test_a_document_in_base64_is_redacted_carried_and_compared(wrap, document, within):
    old, same, other = (within(wrap(document.format(*values))) for values in ((OLD, 1), (NEW, 1), (NEW, 2)))
    played = play((ask("POST /orders"), old, same), (ask(f"GET /orders/{OLD}"), {}, {}))
    assert not played.places and played.sent[2].target == f"/orders/{NEW}"
    assert played.trace[1].claims and PASSWORD not in repr(played.trace)
    ((place, _),) = compared(old, other).places
    assert "total" in place


def test_another_wrapper_round_the_same_document_is_a_difference():
    assert compared({"data": in_base64(JSON.format(OLD, 1))}, {"data": in_gzip(JSON.format(OLD, 1))}).places


def test_a_document_in_base64_outlasts_a_second_redaction_and_a_secret_is_not_opened():
    value = in_base64(JSON.format(OLD, 1))
    (stored,) = recorded([say({"data": value})])
    assert Vault(REDACTION, {}).redact_again(stored).claims == stored.claims != {}
    assert not recorded([say({"access_token": value})])[0].claims


def test_an_id_is_carried_into_a_document_that_a_client_wraps():
    upload = ask("POST /publish", {"data": in_base64(json.dumps({"order": OLD}))})
    played = play((ask("POST /orders"), {"id": OLD}, {"id": NEW}), (upload, {}, {}))
    assert json.loads(played.sent[2].body) == {"data": in_base64(json.dumps({"order": NEW}))}
