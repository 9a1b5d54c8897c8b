"""The base of all data that is stored or crosses a process boundary."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    # Validators are built on first use, which keeps them out of every command's start-up time.
    model_config = ConfigDict(frozen=True, defer_build=True)


def build_validators(base: type[Frozen] = Frozen) -> None:
    """For a process with time to spare now, and none later."""
    for kind in base.__subclasses__():
        kind.model_rebuild(raise_errors=False)
        build_validators(kind)
