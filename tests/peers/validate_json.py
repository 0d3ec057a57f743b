"""Prints "valid" or "invalid" for each document.

usage: validate_json.py SCHEMA DOCUMENT...
"""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

if __name__ == "__main__":
    schema, *documents = (json.loads(Path(path).read_text(encoding="utf-8")) for path in sys.argv[1:])
    Draft202012Validator.check_schema(schema)
    for document in documents:
        print("valid" if Draft202012Validator(schema).is_valid(document) else "invalid")
