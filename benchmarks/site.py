"""What nginx serves. Every answer holds fresh UUIDs and the time, so redaction, bindings and the clock all work."""

import json
from pathlib import Path

KINDS = {"small": "1 KB JSON", "large": "100 KB JSON", "page": "30 KB HTML"}

_CONFIGURATION = r"""
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    keepalive_requests 1000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    types { text/html html; }
    default_type application/json;
    map $request_id $id { "~(.{8})(.{4}).(.{3}).(.{3})(.{12})" $1-$2-4$3-8$4-$5; }
    map $request_id $owner { "~(.{12})(.{3}).(.{3}).(.{4})(.{8})" $5-$4-4$3-9$2-$1; }
    server {
        listen ADDRESS;
        root files;
        ssi on;
        ssi_types application/json;
        location /small { ssi off; return 200 'SMALL'; }
        location /large { try_files /large.json =404; }
        location /page { try_files /page.html =404; }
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
    fresh = {key: variable.format(name) for key, name in (("id", "id"), ("owner", "owner"), ("at", "time_iso8601"))}
    return json.dumps({**fresh, "status": "open", "items": list(map(item, range(items)))})


def _page() -> str:
    rows = "".join(
        f'<tr class="row"><td><a href="/teas/{number}">Green tea, tin {number}</a></td><td>4.50</td></tr>\n'
        for number in range(350)
    )
    head = "<h1>Order <!--# echo var='id' --></h1><p>As of <!--# echo var='time_iso8601' --></p>"
    return f"<!doctype html><html><head><title>Order</title></head><body>{head}<table>{rows}</table></body></html>"


def write(folder: Path, address: str) -> Path:
    """Returns nginx's configuration. It also serves whatever is later put in `files`."""
    (folder / "files").mkdir()
    (folder / "files/large.json").write_text(order(930))
    (folder / "files/page.html").write_text(_page())
    configuration = folder / "nginx.conf"
    configuration.write_text(_CONFIGURATION.replace("ADDRESS", address).replace("SMALL", order(8, "${}")))
    return configuration
