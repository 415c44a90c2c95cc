"""Where things lie in the private store. Stored data depends on these keys."""

PROTECTED = "protected"  # laid out like a public store, and read only by signed URLs
FUNCTIONS = "functions"  # the signatures that workers have announced
_EXTRAS = _FINDINGS, _FUNCTION_FILES, _FLOWS = "findings", "function-files", "flows"


def asset(asset_id: str) -> str:
    return f"assets/{asset_id}"


def link(asset_id: str, name: str) -> str:
    return f"{asset(asset_id)}/links/{name}"


def attachments(asset_id: str) -> str:
    return f"{asset(asset_id)}/attachments"


def attachment(asset_id: str, sha256: str) -> str:
    return f"{attachments(asset_id)}/{sha256}"


def offers(asset_id: str) -> str:
    return f"{asset(asset_id)}/offers"


def offer(asset_id: str, name: str) -> str:
    return f"{offers(asset_id)}/{name}"


def sources(asset_id: str) -> str:
    return f"{asset(asset_id)}/source"


def source(asset_id: str, generation: int) -> str:
    return f"{sources(asset_id)}/{generation}"


def incoming(asset_id: str, generation: int) -> str:
    return f"{asset(asset_id)}/incoming/{generation}"


def tus_metadata(asset_id: str) -> str:
    return f"{asset(asset_id)}/tus-metadata"


def work(asset_id: str) -> str:
    return f"{asset(asset_id)}/work"


def plan(asset_id: str, plan_id: str) -> str:
    return f"{work(asset_id)}/{plan_id}/plan.json"


def task(asset_id: str, recipe: str, kind: str, index: int) -> str:
    return f"{work(asset_id)}/{recipe}/{kind}-{index}"


def manifest(asset_id: str, plan_id: str, sha256: str) -> str:
    return f"{work(asset_id)}/{plan_id}/manifests/{sha256}"


def revision(asset_id: str, revision_id: str) -> str:
    return f"{asset(asset_id)}/revisions/{revision_id}.json"


def ledgers(asset_id: str) -> str:
    return f"{asset(asset_id)}/published"


def ledger(asset_id: str, origin: str, revision_id: str) -> str:
    return f"{ledgers(asset_id)}/{origin}/{revision_id}"


def aes_key(asset_id: str) -> str:
    return f"{asset(asset_id)}/aes-key"


def findings(asset_id: str, generation: int) -> str:
    return f"{asset(asset_id)}/{_FINDINGS}/{generation}"


def function_files(asset_id: str, generation: int) -> str:
    return f"{asset(asset_id)}/{_FUNCTION_FILES}/{generation}"


def function(reference: str) -> str:
    return f"{FUNCTIONS}/{reference}.json"


def flow_run(run_id: str, asset_id: str | None) -> str:
    return f"{asset(asset_id)}/{_FLOWS}/{run_id}" if asset_id else f"{_FLOWS}/{run_id}"


def extras(asset_id: str) -> list[str]:
    """The folders of all that flows and functions keep with it."""
    return [f"{asset(asset_id)}/{name}" for name in _EXTRAS]


def reuse(name: str) -> str:
    return f"reuse/{name}.json"


def host(name: str) -> str:
    return f"hosts/{name}.json"


def quarantined(asset_id: str) -> str:
    return f"quarantine/{asset_id}"


def quarantine(asset_id: str, revision_id: str) -> str:
    return f"{quarantined(asset_id)}/{revision_id}"
