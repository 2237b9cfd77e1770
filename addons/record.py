"""Records traffic under stock mitmdump. See docs/guides/recording.md.

mitmdump -s record.py --mode reverse:http://127.0.0.1:8000 --listen-host 127.0.0.1 --set record_capture=capture.jsonl
"""

import os
import sys

try:
    from samewire.recorder.proxy import Recorder
except SystemExit:  # samewire has refused this system
    os._exit(2)
except ImportError as error:  # mitmdump would exit 1, or go on as a bare proxy
    print(f"samewire: error: {error}; run the mitmdump that was installed with samewire", file=sys.stderr, flush=True)
    os._exit(2)

addons = [Recorder()]
