from samewire.events import Request, Response
from samewire.replayer.credentials import CookieJar


def sent(jar, target, *own):
    request = Request(1, 1e9, "peer", target=target, headers=[("Cookie", cookie) for cookie in own])
    return jar.added_to(request, request.path).header("cookie")


def keep(jar, path, *cookies):
    jar.keep(Response(1, 1e9, "daemon", headers=[("Set-Cookie", cookie) for cookie in cookies]), path)


def test_a_cookie_goes_to_its_path_and_replaces_the_requests_own():
    keep(jar := CookieJar(), "/admin/login", "a=1; Path=/; Secure", 'b="2"')
    assert sent(jar, "/admin?x", "a=0; c=3") == 'b="2"; a=1; c=3'
    assert sent(jar, "/administrators") == "a=1"


def test_a_logout_removes_a_cookie():
    keep(jar := CookieJar(), "/", "a=1", "b=2", "c=3; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT")
    keep(jar, "/", "a=; Max-Age=0; Path=/", "b=; Expires=Thu, 01 Jan 1970 00:00:00 GMT")
    assert sent(jar, "/") == "c=3"
