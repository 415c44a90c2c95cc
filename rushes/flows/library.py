"""Flows by name: gathering one with its sub-flows, and fixing them as a bundle."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from rushes.flows.checking import Surroundings, actions, check
from rushes.flows.document import Document, Fault, read
from rushes.model import limits
from rushes.model.errors import Code, RushesError
from rushes.model.function import Signature
from rushes.model.hooks import Bundle, Hook
from rushes.model.profile import Profile, profile_names


def flow_files(*folders: Path) -> dict[str, Path]:
    """An earlier folder's go first."""
    patterns = ("*.yml", "*.yaml")
    return {path.stem: path for folder in reversed(folders) for each in patterns for path in folder.glob(each)}


class Library:
    def __init__(self, flows: Mapping[str, Path | str], profiles: Path) -> None:
        """Each flow is a file, or its text."""
        self.flows, self._profiles = flows, profiles

    def gather(self, name: str) -> dict[str, Document]:
        if name not in self.flows:
            known = ", ".join(sorted(self.flows)) or "none"
            raise RushesError(Code.INVALID_REQUEST, f"There is no flow {name!r}. There are: {known}.")
        documents: dict[str, Document] = {}
        for each in (pending := [name]):
            if each in self.flows and each not in documents:
                documents[each] = document = self._read(each)
                pending += [action.flow for _, action in actions(document.flow) if action.flow] if document.flow else []
        if len(documents) > limits.SUB_FLOWS:
            raise RushesError(Code.INVALID_REQUEST, f"{name} names more than {limits.SUB_FLOWS} flows.")
        return documents

    def _read(self, name: str) -> Document:
        source = self.flows[name]
        try:
            return read(name, source if isinstance(source, str) else source.read_bytes())
        except OSError as error:
            return Document(name, faults=(Fault(name, 1, error.strerror or "it cannot be read"),))

    def faults(
        self, documents: Mapping[str, Document], functions: Sequence[Signature] | None, hook: Hook | None
    ) -> list[Fault]:
        return check(documents, Surroundings(profile_names(self._profiles), functions, hook))

    def bundle(
        self,
        name: str,
        profile: Callable[[str], Profile],
        functions: Sequence[Signature] | None = None,
        hook: Hook | None = None,
    ) -> Bundle:
        documents = self.gather(name)
        if faults := self.faults(documents, functions, hook):
            raise RushesError(Code.INVALID_REQUEST, "; ".join(map(str, faults[:10])))
        flows = {each: document.flow for each, document in documents.items() if document.flow}
        effects = [step.asset for flow in flows.values() for step in flow.steps.values() if step.asset]
        bundle = Bundle(
            name=name,
            flows={each: flow.definition() for each, flow in flows.items()},
            profiles={each.profile: profile(each.profile) for each in effects if each.profile},
            judges=any(each.profile or each.reject for each in effects),
        )
        if len(bundle.to_json()) > limits.FLOW_BYTES:
            message = f"{name} has more than {limits.FLOW_BYTES // 2**10} KiB with its sub-flows."
            raise RushesError(Code.INVALID_REQUEST, message)
        return bundle
