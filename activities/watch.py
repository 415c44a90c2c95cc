from temporalio import activity

from rushes.gateway.scan import Scanner
from rushes.gateway.service import Service
from rushes.model.work import Scan


class WatchActivities:
    def __init__(self, service: Service) -> None:
        self._service = service

    @activity.defn
    async def scan(self, name: str) -> Scan:
        return await Scanner(self._service, name).scan()
