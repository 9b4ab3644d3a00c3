"""Run in a function's folder: gives its handler each event of a list, and prints the answers."""

import json
import sys
from contextlib import redirect_stdout
from runpy import run_path

with redirect_stdout(sys.stderr):
    handler = run_path("app.py")["handler"]
    answers = [handler(event, None) for event in json.load(sys.stdin)]
print(json.dumps(answers))
