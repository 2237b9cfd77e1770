"""`recorder/proxy/patches/` reaches into mitmproxy. These fail when the code that a patch relies on has changed.

Then read the new code, check that the patch still does its job, and put the new digest here. Only after that, widen
the bounds on mitmproxy in pyproject.toml. The other tests of the recorder check what each patch does to traffic.
"""

import hashlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest
from mitmproxy import version

import samewire
from samewire.recorder.proxy import patches

# For each patch, the code that it wraps, replaces or relies on, and its digest in each release of mitmproxy.
ORIGINALS = {
    "http1:_read_headers_after_interim_answers": {
        "proxy.layers.http._http1:Http1Client.read_headers": {"11.0": "1a492ce7", "12.3": "415454c5"},
    },
    "http1:_read_body_with_trailers": {
        "proxy.layers.http._http1:Http1Connection.read_body": {"11.0": "303e41dd", "12.3": "aece2710"},
        "proxy.layers.http._http1:make_body_reader": {"11.0": "9b076acd", "12.3": "9b076acd"},
    },
    "http1:_send_whole_request": {
        "proxy.layers.http._http1:Http1Client.send": {"11.0": "35d961e2", "12.3": "35d961e2"},
    },
    "http1:_send_whole_response": {
        "proxy.layers.http._http1:Http1Server.send": {"11.0": "f530fe5b", "12.3": "cc218a13"},
        "proxy.layers.http:HttpStream.send_response": {"11.0": "d581bc10", "12.3": "d581bc10"},
    },
    "http1:_wait_past_half_close": {
        "proxy.layers.http._http1:Http1Connection.wait": {"11.0": "533c8ecb", "12.3": "c99d0494"},
        "proxy.layers.http._http1:Http1Connection.mark_done": {"11.0": "dc5ed395", "12.3": "dc5ed395"},
        "proxy.server:ConnectionHandler.handle_connection": {"11.0": "95c3f93e", "12.3": "95c3f93e"},
    },
    "http1:_parse_repeated_length": {
        "net.http.http1.read:expected_http_body_size": {"11.0": "bf258f07", "12.3": "bf258f07"},
        "net.http.validate:parse_content_length": {"11.0": "27b46f43", "12.3": "27b46f43"},
    },
    "http1:_validate_with_one_length": {
        "proxy.layers.http:HttpStream.check_invalid": {"11.0": "c9a2645f", "12.3": "ef0a126e"},
        "net.http.validate:validate_headers": {"11.0": "e7647a94", "12.3": "e7647a94"},
    },
    "http1:_validate_and_keep_host": {
        "proxy.layers.http:validate_request": {"11.0": "e7cec257", "12.3": "e7cec257"},
        "proxy.layers.http:HttpStream.state_wait_for_request_headers": {"11.0": "0bdf0ba5", "12.3": "3706d5d5"},
    },
    "http2:_parse_with_any_authority": {
        "proxy.layers.http._http2:parse_h2_request_headers": {"11.0": "464eb8bb", "12.3": "464eb8bb"},
        "proxy.layers.http._http2:Http2Server.handle_h2_event": {"11.0": "d24a023c", "12.3": "d24a023c"},
    },
    "http2:_Connection": {
        "proxy.layers.http._http_h2:BufferedH2Connection": {"11.0": "f983b722", "12.3": "c085c1ab"},
    },
    "http2:_ToServer": {
        "proxy.layers.http._http2:Http2Connection": {"11.0": "287fea4f", "12.3": "2aab9ba5"},
        "proxy.layers.http._http2:Http2Client": {"11.0": "a113056f", "12.3": "a113056f"},
    },
    "http2:_ToClient": {
        "proxy.layers.http._http2:Http2Server": {"11.0": "97aac4ea", "12.3": "97aac4ea"},
        "proxy.layers.http:HttpStream.handle_protocol_error": {"11.0": "59fc3b2e", "12.3": "59fc3b2e"},
    },
    "http2:_matches_and_has_room": {
        "proxy.layers.http:GetHttpConnection.connection_spec_matches": {"11.0": "d1c7cdec", "12.3": "d1c7cdec"},
    },
    "http2:Http2Hooks": {
        "proxy.layers.http:HttpLayer._handle_event": {"11.0": "6ba31883", "12.3": "6ba31883"},
        "proxy.layers.http:HttpLayer.get_connection": {"11.0": "1aa1c63e", "12.3": "1aa1c63e"},
        "proxy.layers.http:HttpClient._handle_event": {"11.0": "bc1cae77", "12.3": "bc1cae77"},
    },
    "connections:_init_with_more_connections": {
        "proxy.server:ConnectionHandler.__init__": {"11.0": "1c40f3f0", "12.3": "ffb8e6c9"},
    },
    "connections:_Watchdog": {
        "proxy.server:TimeoutWatchdog": {"11.0": "95c9f187", "12.3": "95c9f187"},
        "proxy.server:ConnectionHandler.handle_client": {"11.0": "330b831a", "12.3": "01f1b7cc"},
    },
    "connections:_receive_until_alert": {
        "proxy.layers.tls:TLSLayer.receive_data": {"11.0": "b85a8a4f", "12.3": "85c0e6b6"},
        "proxy.layers.tls:TLSLayer.receive_close": {"11.0": "244aa237", "12.3": "244aa237"},
    },
    "connections:_finish_and_free_flow": {
        "proxy.layers.http:HttpStream.flow_done": {"11.0": "ad996974", "12.3": "ad996974"},
        "proxy.layers.http:HttpLayer.event_to_child": {"11.0": "1095f6e1", "12.3": "1095f6e1"},
    },
    "connections:client_left": {
        "proxy.layers.http._http2:Http2Connection.handle_h2_event": {"11.0": "98fae548", "12.3": "f6b6a52b"},
    },
    "connections:forget_connect_error": {
        "proxy.server:ConnectionHandler.open_connection": {"11.0": "5e0b3cba", "12.3": "5e0b3cba"},
    },
    "master:apply": {
        "http:MessageData": {"11.0": "bad2ea9a", "12.3": "bad2ea9a"},
    },
    "master:FixedAddons": {
        "addonmanager:AddonManager.trigger_event": {"11.0": "b763c59b", "12.3": "93487251"},
        "addonmanager:AddonManager.invoke_addon": {"11.0": "13180532", "12.3": "13180532"},
        "addonmanager:AddonManager._iter_hooks": {"11.0": "350b419a", "12.3": "350b419a"},
        "addonmanager:safecall": {"11.0": "f2052c18", "12.3": "f2052c18"},
        "addonmanager:traverse": {"11.0": "bad3d9f8", "12.3": "bad3d9f8"},
    },
    "master:LogFilter": {
        "proxy.server:ConnectionHandler.log": {"11.0": "706760d6", "12.3": "706760d6"},
        "master:Master._asyncio_exception_handler": {"11.0": "82241500", "12.3": "82241500"},
    },
}
RELEASE = version.VERSION.rpartition(".")[0]


def digest_of(name):
    source = inspect.getsource(pkgutil.resolve_name(f"mitmproxy.{name}"))
    return hashlib.sha256(source.encode()).hexdigest()[:8]


@pytest.mark.parametrize("patch", ORIGINALS)
def test_what_a_patch_relies_on_is_unchanged(patch):
    assert pkgutil.resolve_name(f"{patches.__name__}.{patch}")
    known = {name: digests.get(RELEASE) for name, digests in ORIGINALS[patch].items()}
    assert {name: digest_of(name) for name in known} == known


def test_no_other_module_imports_a_private_part_of_mitmproxy():
    private = re.compile(r"from (mitmproxy|h11)\S*(\._| import .*\b_)")
    users = [path for path in Path(samewire.__file__).parent.rglob("*.py") if private.search(path.read_text())]
    assert {path.parent for path in users} == {Path(patches.__file__).parent}
