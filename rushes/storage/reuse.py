"""The same source under the same profile is not encoded twice for a tenant.

The finished tasks are copied, so that each asset has files of its own to review, keep or delete.
"""

import secrets
from hashlib import sha256

from rushes.media.outline import encode_series, finish_series
from rushes.model.base import Model
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Plan
from rushes.model.profile import Profile
from rushes.model.revision import Receipt, Stored
from rushes.storage import layout, receipts
from rushes.storage.revisions import checked
from rushes.storage.store import Store
from rushes.tasks import bounded


class Donor(Model):
    asset_id: str
    plan: str


def index_key(tenant: str, source_sha256: str, profile: Profile) -> str:
    return layout.reuse(sha256(f"{source_sha256}/{profile.fingerprint()}/{tenant}".encode()).hexdigest())


async def find(store: Store, key: str, asset_id: str) -> tuple[Donor, Plan] | None:
    donor = await store.find(key, Donor)
    plan = donor and donor.asset_id != asset_id and await store.find(layout.plan(donor.asset_id, donor.plan), Plan)
    return (donor, plan) if donor and plan else None


async def adopt(store: Store, donor: Donor, asset_id: str, plan: Plan) -> bool:
    """Copy what the donor has of the plan's tasks. Returns whether that was all of them."""
    series = (*encode_series(plan), *finish_series(plan))

    async def copy(folders: tuple[str, str]) -> bool:
        theirs, ours = folders
        try:
            receipt = await store.load(f"{theirs}/receipt.json", Receipt)
            attempt, files = f"{ours}/{secrets.token_hex(6)}", dict[str, Stored]()
            for name, file in receipt.files.items():
                await store.put(f"{attempt}/{name}", checked(store, file))
                files[name] = file.replace(key=f"{attempt}/{name}")
        except RushesError as error:
            if error.code == Code.DAMAGED_OBJECT:  # unfinished, swept or damaged: it is encoded instead
                return False
            raise
        await store.create(f"{ours}/receipt.json", receipt.replace(files=files).to_json())
        return True

    folders = (receipts.folders(each, plan, series) for each in (donor.asset_id, asset_id))
    return all(await bounded(zip(*folders, strict=True), receipts.WIDTH, copy))
