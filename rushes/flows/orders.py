"""What a run is started with, at a hook or alone."""

from rushes.flows.variables import of_asset
from rushes.model.asset import Asset
from rushes.model.flow_run import Value
from rushes.model.flow_work import Order, Place, derived_id
from rushes.model.function import Subject
from rushes.model.hooks import Hook
from rushes.model.job import Job


def about(place: Place, asset: Asset, job: Job) -> Place:
    return place.replace(asset=Subject.of(asset, job), asset_fields=of_asset(asset))


def hook_order(asset: Asset, job: Job, hook: Hook, occasion: str) -> Order:
    bundle = job.flows[hook]
    run_id = derived_id(asset.id, hook, occasion, bundle.version)
    place = about(Place(run_id=run_id, root_id=run_id, path=bundle.name, tenant=asset.tenant, hook=hook), asset, job)
    return Order(
        place=place, flow=bundle.name, input=Value(data={}), bundle=bundle, occasion=occasion, priority=asset.priority
    )
