"""A browser that was recorded with a warm cache asked for files whose content the capture never holds."""

import pytest

from support import answer
from support.paper import ask

MAY, JUNE = "Fri, 01 May 2020 08:00:00 GMT", "Mon, 01 Jun 2020 08:00:00 GMT"


@pytest.mark.parametrize(
    ("name", "condition", "cached", "other"),
    [("ETag", "If-None-Match", '"e-19a1"', '"e-19b7"'), ("Last-Modified", "If-Modified-Since", MAY, JUNE)],
)
def test_a_cached_file_is_compared_by_its_content(builds, name, condition, cached, other):
    def install(validator, text="a{}", is_current=str.__eq__):
        def serve(request):
            if condition in request.headers and is_current(request.headers[condition], validator):
                return answer(b"", 304, {name: validator})
            return answer(text, 200, {name: validator, "Content-Type": "text/css"})

        return lambda _: serve

    def places(old, new):
        result = builds.compare(old, new, runs=1)
        assert result.old_runs.reproduced == 100
        return [each.place for each in result.differences]

    builds.record((ask("GET /site.css", **{condition: cached}), (304, "")))
    for old, new in ((cached, other), (other, cached), (cached, cached)):
        assert places(install(old), install(new)) == []
        assert places(install(old), install(new, "b{}")) == ["asset content"]
    assert "http status" in places(install(cached), install(cached, is_current=lambda *_: False))
    assert "http status" in places(install(other), install(other, is_current=lambda *_: True))
