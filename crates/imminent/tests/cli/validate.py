"""Usage: validate.py SCHEMA FILE...  Prints a line for each TOML file that the schema rejects."""

import json
import sys
import tomllib
from pathlib import Path

from jsonschema import Draft7Validator

schema = json.loads(Path(sys.argv[1]).read_bytes())
Draft7Validator.check_schema(schema)
for name in sys.argv[2:]:
    errors = Draft7Validator(schema).iter_errors(tomllib.loads(Path(name).read_text("utf-8")))
    if messages := [error.message for error in errors]:
        print(name, *messages)
