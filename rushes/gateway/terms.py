"""What a tenant may ask for, and what it gets: priority, store, room, policy, profile and flows."""

from collections.abc import Mapping, Sequence

from rushes.catalog import unfinished, usage
from rushes.gateway.attachments import Attachments
from rushes.gateway.views import Views
from rushes.model.caller import Caller, Role
from rushes.model.errors import Code, RateLimited, RushesError
from rushes.model.function import Signature
from rushes.model.hooks import Bundle, Hook
from rushes.model.policy import Policy
from rushes.model.profile import Profile, named_profile
from rushes.model.requests import NewAsset
lazy from rushes.flows.library import Library, flow_files

_BACKLOG_SECONDS = 10


class Terms(Views):
    def _check_priorities(self, caller: Caller, *asked: int | None) -> None:
        best = self.config.tenant(caller.tenant).best_priority
        if any(priority and priority < best for priority in asked):
            raise RushesError(Code.FORBIDDEN, f"priority: this tenant may ask for {best} to 5.")

    async def _check_backlog(self, caller: Caller, priority: int) -> None:
        limit = self.settings.backlog_limit
        if limit and await unfinished.backlog(self.catalog.database, caller.tenant, priority, limit) >= limit:
            raise RateLimited(_BACKLOG_SECONDS, Code.BACKLOG_FULL)

    def _policy_for(self, caller: Caller, request: NewAsset) -> Policy:
        policy = self.config.policy(
            self.policy, caller.tenant, request.profile if isinstance(request.profile, str) else ""
        )
        if not request.review:
            return policy
        caller.require(Role.ADMIN)
        return policy.replace(review=policy.review.replace(when=request.review))

    def _store_for(self, caller: Caller, wanted: str | None) -> str:
        allowed = self.config.tenant(caller.tenant).stores
        if wanted and wanted not in allowed:
            raise RushesError(Code.INVALID_REQUEST, f"store: this tenant has only {', '.join(allowed)}.")
        return wanted or allowed[0]

    def _profile(self, caller: Caller, choice: str | Profile, attachments: Attachments) -> Profile:
        if isinstance(choice, str):
            choice = named_profile(choice, self.settings.profiles_folder)
        self._check_priorities(caller, *(rung.priority for rung in (choice.video.rungs if choice.video else ())))
        allowed = self.config.tenant(caller.tenant).pools
        if choice.pool and allowed is not None and choice.pool not in allowed:
            raise RushesError(Code.FORBIDDEN, f"pool: this tenant may not use {choice.pool}.")
        return attachments.profile(choice)

    def _hooked(self, caller: Caller, policy: Policy, attachments: Attachments) -> dict[Hook, Bundle]:
        """An asset is refused rather than let past a flow that is missing or faulty."""
        wanted = policy.hooks.items()
        try:
            return {hook: self._bundle(caller, name, attachments, hook=hook) for hook, name in wanted if name}
        except RushesError as error:
            raise RushesError(Code.UNAVAILABLE, f"The operator must mend a flow. {error.message}") from None

    def _library(self, sent: Mapping[str, str] | None = None) -> Library:
        return Library({**flow_files(self.settings.flows_folder), **(sent or {})}, self.settings.profiles_folder)

    def _bundle(
        self,
        caller: Caller,
        name: str,
        attachments: Attachments,
        sent: Mapping[str, str] | None = None,
        functions: Sequence[Signature] | None = None,
        hook: Hook | None = None,
    ) -> Bundle:
        return self._library(sent).bundle(name, lambda each: self._profile(caller, each, attachments), functions, hook)

    async def _check_room(self, caller: Caller) -> None:
        """For work whose size is not known beforehand."""
        if (room := await self._room(caller)) is not None and room <= 0:
            raise usage.over_quota(room)

    async def _room(self, caller: Caller) -> int | None:
        quota = self.config.tenant(caller.tenant).quota
        return None if quota is None else quota - (await usage.read(self.catalog.database, caller.tenant))[0]
