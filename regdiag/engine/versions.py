"""Whether a Dask cluster runs the same code as this process. Jobs travel as pickles, which nothing else can load."""

from collections.abc import Mapping
from typing import Any

from regdiag.errors import UserError


def require_same_code(client: Any) -> None:
    """Raise UserError naming the first machine and package that differ."""

    def installed() -> dict[str, str]:
        """Defined here, so that it travels by value to a machine that lacks regdiag."""
        import hashlib
        import importlib.resources
        import importlib.util
        from pathlib import Path

        if not importlib.util.find_spec("regdiag"):
            return {}
        files = sorted(Path(str(importlib.resources.files("regdiag"))).rglob("*.py"))
        build = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]
        return {"regdiag": f"{importlib.import_module('regdiag').__version__} (build {build})"}

    # First ask without sending code, which another Python could not run.
    found = client.get_versions()
    workers = {address: _releases(versions) for address, versions in found["workers"].items()}
    _compare(_releases(found["client"]), workers, _releases(found["scheduler"]))
    _compare(installed(), client.run(installed), client.run_on_scheduler(installed))


def _releases(versions: Mapping[str, Any]) -> dict[str, str]:
    packages = versions["packages"]
    return {"Python": ".".join(packages["python"].split(".")[:2]), "distributed": packages["distributed"]}


def _compare(ours: Mapping[str, str], workers: Mapping[str, Mapping[str, str]], scheduler: Mapping[str, str]) -> None:
    machines = {f"worker at {address}": theirs for address, theirs in workers.items()} | {"scheduler": scheduler}
    for machine, theirs in machines.items():
        for name, version in ours.items():
            if theirs.get(name) != version:
                has = f"{name} {theirs[name]}" if name in theirs else f"no {name}"
                raise UserError(
                    f"The Dask {machine} has {has}, and this machine has {name} {version}. "
                    "Install the same on both, and restart the cluster."
                )
