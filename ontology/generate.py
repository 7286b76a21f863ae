"""Writes the JSON Schemas here from maest's models: ./run python ontology/generate.py"""

import json
from pathlib import Path

from maest.ontology.bundles import Bundle
from maest.ontology.messages import Message

HERE = Path(__file__).parent


def schemas():
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    models = {"message.schema.json": Message, "bundle.schema.json": Bundle}
    return {name: dialect | model.model_json_schema() for name, model in models.items()}


if __name__ == "__main__":
    for name, schema in schemas().items():
        (HERE / name).write_text(json.dumps(schema, indent=1) + "\n")
