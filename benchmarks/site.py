"""What nginx serves. The JSON and the page hold fresh UUIDs, a fresh secret and the time, as real answers do."""

import json
from pathlib import Path

KINDS = {"small": "1 KB JSON", "large": "100 KB JSON", "page": "30 KB HTML", "script": "3 MB script"}
BEARER = "Vq3Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu"  # what every client sends

_CONFIGURATION = r"""
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    keepalive_requests 1000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    types { text/html html; text/javascript js; }
    default_type application/json;
    map $request_id $id { "~(.{8})(.{4}).(.{3}).(.{3})(.{12})" $1-$2-4$3-8$4-$5; }
    map $request_id $owner { "~(.{12})(.{3}).(.{3}).(.{4})(.{8})" $5-$4-4$3-9$2-$1; }
    map $request_id $token { "~(.{9})(.{9})(.{14})" Tk$3Zq$1Xw$2; }
    server {
        listen ADDRESS;
        root files;
        ssi on;
        ssi_types application/json;
        location /small { ssi off; return 200 'SMALL'; }
        location /large { try_files /large.json =404; }
        location /page { try_files /page.html =404; }
        location /script { try_files /script.js =404; }
    }
}
"""


def item(number: int) -> dict[str, object]:
    """About 110 bytes."""
    return {
        "sku": f"tea-{number}",
        "title": f"Green tea, tin {number}",
        "price": 4.5 + number % 40,
        "stocked": number % 3 > 0,
        "tags": ["leaf", "loose"],
    }


def order(items: int, variable: str = "<!--# echo var='{}' -->") -> str:
    variables = {"id": "id", "owner": "owner", "token": "token", "at": "time_iso8601"}
    fresh = {key: variable.format(name) for key, name in variables.items()}
    return json.dumps({**fresh, "status": "open", "items": list(map(item, range(items)))})


def _page() -> str:
    rows = "".join(
        f'<tr class="row"><td><a href="/teas/{number}">Green tea, tin {number}</a></td><td>4.50</td></tr>\n'
        for number in range(350)
    )
    head = "<h1>Order <!--# echo var='id' --></h1><p>As of <!--# echo var='time_iso8601' --></p>"
    form = """<form method="post"><input type="hidden" name="csrf_token" value="<!--# echo var='token' -->"></form>"""
    body = f"{head}<table>{rows}</table>{form}"
    return f"<!doctype html><html><head><title>Order</title></head><body>{body}</body></html>"


def _script() -> str:
    """Minified code, with the names and strings that a search for secrets stumbles over."""
    statement = (
        'function f{0}(e,t){{const n=e.headers["x-request-{0}"]||t.token;if(!n)throw Error("missing password: "+{0});'
        'return fetch("/api/v1/items/"+n,{{method:"POST",body:JSON.stringify({{secretKey:t.k,at:0x{0:x}}})}})}}'
    )
    return "".join(statement.format(number) for number in range(14_700))


def write(folder: Path, address: str) -> Path:
    """Returns nginx's configuration. It also serves whatever is later put in `files`."""
    (folder / "files").mkdir()
    (folder / "files/large.json").write_text(order(930))
    (folder / "files/page.html").write_text(_page())
    (folder / "files/script.js").write_text(_script())
    configuration = folder / "nginx.conf"
    configuration.write_text(_CONFIGURATION.replace("ADDRESS", address).replace("SMALL", order(8, "${}")))
    return configuration
