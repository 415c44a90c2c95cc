"""Replaying histories, and looking into exported ones, whose payloads are in base64."""

import base64

from workers.replay import checking


async def replay(*handles):
    results = await checking.replay([await handle.fetch_history() for handle in handles])
    parted = [str(result) for result in results if result.parting]
    assert not parted, parted


def rewritten(node, change, drop=()):
    """With `change` applied to every text, in payloads too, and without the fields in `drop`."""
    if isinstance(node, list):
        return [rewritten(each, change, drop) for each in node]
    if not isinstance(node, dict):
        return change(node) if isinstance(node, str) else node
    if "metadata" in node and isinstance(node.get("data"), str):
        text = change(base64.b64decode(node["data"]).decode(errors="surrogateescape"))
        return node | {"data": base64.b64encode(text.encode(errors="surrogateescape")).decode()}
    return {name: rewritten(value, change, drop) for name, value in node.items() if name not in drop}


def texts(document):
    found = []
    rewritten(document, lambda text: found.append(text) or text)
    return found
