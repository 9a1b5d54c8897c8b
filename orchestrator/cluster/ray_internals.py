"""Every use of Ray's internals. A release that was not checked gets Ray's public start instead."""

import importlib
import logging
import os
import site
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from orchestrator.cluster.template import start_template
from policies.errors import GangerError

CHECKED_RELEASES = ("2.61.",)
SEVERAL_MACHINES = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
_OBJECT_STORE_BYTES = 256 * 1024 * 1024
# The raylet insists on a process for each agent. This one idles until the raylet's pipe closes.
_IDLE = "/bin/sh -c 'read _'"
_IDLE_AGENTS = [f"--dashboard_agent_command={_IDLE}", f"--runtime_env_agent_command={_IDLE}"]
_PORTS = ("METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN", "RUNTIME_ENV_AGENT")
_NO_PORT = -1


def start_node(folder: str, on_death: Callable[[str], None]) -> str:
    """The cluster's address. `on_death` gets the name of a daemon that is seen to die."""
    import ray

    if ray.__version__.startswith(CHECKED_RELEASES):
        return _start_bare_node(folder, on_death)
    # Without this file in its home, Ray asks the clouds' metadata services where it runs.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=folder)
    sizes: dict[str, Any] = {"num_cpus": 0, "object_store_memory": _OBJECT_STORE_BYTES}
    ray.init("local", include_dashboard=False, _temp_dir=f"{folder}/r", **sizes)
    return str(ray.get_runtime_context().gcs_address)


def connect(address: str, *, own: bool = False) -> None:
    """Join as a driver, or refuse to if the workspace would be on the actors' `sys.path`."""
    import ray
    from ray.job_config import JobConfig

    cleared = []

    class NoDriverPaths(JobConfig):
        def _serialize(self) -> Any:
            # Ray has put our current folder, the workspace, into this list.
            cleared.append(vars(self).get("_py_driver_sys_path") is not None)
            self._py_driver_sys_path = []
            return super()._serialize()

    options: dict[str, Any] = {"configure_logging": False, "log_to_driver": False}
    if ray.__version__.startswith(CHECKED_RELEASES):
        if os.environ.get(SEVERAL_MACHINES) == "0":
            # Ray reads this on import, which the program that embeds us may have done long ago.
            ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
        # Ray prints the death of any actor or node to standard output, where the result belongs.
        ray._private.worker.print_to_stdstream = lambda data, ignore_prefix: None
    elif own:
        options["runtime_env"] = {"env_vars": {"HOME": str(Path.home())}}
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    ray.init(address, job_config=NoDriverPaths(), **options)
    if not any(cleared):
        ray.shutdown()
        raise GangerError(
            f"Under Ray {ray.__version__}, agents could import the workspace's files as code. "
            f"Install ray=={CHECKED_RELEASES[-1]}*."
        )


def _start_bare_node(folder: str, on_death: Callable[[str], None]) -> str:
    """Only the control store and one raylet.

    `ray.init` adds an API server, an autoscaler, a log monitor and two agents: seconds, and 300 MB.
    """
    from ray._private import services
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    ports = importlib.import_module("ray._raylet")

    class BareNode(Node):
        def start_api_server(self, **_: Any) -> None:
            pass

        def start_raylet(self, *arguments: Any, **options: Any) -> None:
            # The raylet waits until its agents have said where they listen.
            for name in _PORTS:
                port = getattr(ports, f"{name}_PORT_NAME")
                ports.persist_port(self._session_dir, self._node_id, port, _NO_PORT)
            super().start_raylet(*arguments, **options)

    # On macOS, system libraries do not survive a fork.
    if sys.platform == "linux":
        stand_in = start_template(folder, lambda: on_death("actors' template"))
        # Ray puts these between Python and a worker's script.
        services._site_flags = lambda: stand_in

    start_process = services.start_ray_process

    def start_watched(command: list[str], name: str, **options: Any) -> Any:
        started = start_process(command + _IDLE_AGENTS * (name == "raylet"), name, **options)

        def watch() -> None:
            started.process.wait()
            on_death(name)

        threading.Thread(target=watch, daemon=True).start()
        return started

    services.start_ray_process = start_watched  # type: ignore[assignment]
    wanted: dict[str, Any] = {
        # Ray opens its folder to every user, so that lies inside our closed one.
        "temp_dir": f"{folder}/r",
        # Ray would start an idle worker for each.
        "num_cpus": 0,
        "num_gpus": 0,
        "object_store_memory": _OBJECT_STORE_BYTES,
        "include_dashboard": False,
        "include_log_monitor": False,
        "no_monitor": True,
        "_system_config": {
            "enable_metrics_collection": False,
            "task_events_report_interval_ms": 0,
            "enable_pipe_based_agent_to_parent_health_check": True,
            # Ray derives this from `num_cpus`, and would start actors one after another.
            "worker_maximum_startup_concurrency": os.cpu_count() or 1,
        },
    }
    return str(BareNode(RayParams(**wanted), head=True, shutdown_at_exit=False).gcs_address)
