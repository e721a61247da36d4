"""Turning our tasks into a Dask graph, and sending that to the scheduler."""

import uuid
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from dask.highlevelgraph import HighLevelGraph
from dask.typing import Key
from distributed import Client, Future

from jointembed.cluster import tasks
from jointembed.cluster.preflight import WorkerNeeds
from jointembed.cluster.remote import entrance, in_our_span, sealed
from jointembed.cluster.roster import Roster
from jointembed.cluster.waiting import require_scheduler
from jointembed.runner import Shared, Task


class Submitter:
    """Sends tasks, and keeps the future of each `Shared` one for as long as that object lives."""

    def __init__(self, client: Client, roster: Roster | None) -> None:
        self.tag = uuid.uuid4().hex  # in the key of each task
        self._client = client
        self._roster = roster
        self._enter = entrance(check_code=roster is not None)
        self._shared: weakref.WeakKeyDictionary[Task, Future] = weakref.WeakKeyDictionary()
        self._futures: weakref.WeakSet[Future] = weakref.WeakSet()

    def submit(self, roots: Sequence[Task]) -> list[Future]:
        """A future for each of the `roots`. Whatever they need is sent with them."""
        require_scheduler(self._client)
        needs = self._roster.needs if self._roster else None
        workers = self._roster.restriction() if self._roster else None
        graph = _Graph(roots, dict(self._shared), self._enter, needs, self.tag)
        wanted = [*roots, *(task for task in graph.keys if isinstance(task, Shared))]
        keys = [graph.keys[task] for task in wanted]
        with in_our_span(), warnings.catch_warnings():
            # Graphs that the user holds in memory have no other way to the workers.
            warnings.filterwarnings("ignore", "Sending large graph")
            # Dask would name a plain dict by a hash of its repr, which takes 50 ms for each MB.
            named = HighLevelGraph.from_collections(uuid.uuid4().hex, graph.entries)
            futures = self._client.get(named, keys, sync=False, workers=workers)
        self._futures.update(futures)
        self._shared.update(zip(wanted[len(roots) :], futures[len(roots) :], strict=True))
        return futures[: len(roots)]

    def forget_shared(self, only_failed: bool) -> None:
        """Those results are then computed again when a task next needs them."""
        for task, future in list(self._shared.items()):
            if future.status == "error" or not only_failed:
                del self._shared[task]
                future.release()

    def close(self) -> None:
        """Stop the tasks and free the blocks, even if a traceback still refers to them."""
        for future in list(self._futures):
            future.release()


def count_tasks(root: Task) -> int:
    """With those that it needs, unless they are shared."""
    return 1 + len(_uses([root]))


def _own_inputs(task: Task) -> list[Task]:
    inputs = (each for each in task.arguments if isinstance(each, Task))
    return [each for each in inputs if not isinstance(each, Shared)]


def _uses(roots: Sequence[Task]) -> Counter[Task]:
    """How many tasks take each one's result."""
    uses: Counter[Task] = Counter()
    unvisited = list(roots)
    while unvisited:
        for task in _own_inputs(unvisited.pop()):
            uses[task] += 1
            if uses[task] == 1:
                unvisited.append(task)
    return uses


class _Graph:
    """In a Dask graph, a task is a tuple of a function and its arguments, which may be such too."""

    def __init__(
        self,
        roots: Sequence[Task],
        computed: dict[Task, Future],
        enter: Callable,
        needs: WorkerNeeds | None,
        tag: str,
    ) -> None:
        self.entries: dict[Key, Any] = {}
        self.keys: dict[Task, Key] = {}
        self._computed, self._enter, self._needs = computed, enter, needs
        self._suffix = f"{uuid.uuid4().hex}-{tag}"
        self._uses = _uses(roots)
        # By the ids of the objects, so that what many tasks have in common is sent only once.
        self._calls: dict[tuple[int, bool], bytes] = {}
        self._values: dict[int, bytes] = {}
        for root in roots:
            self._reference(root)

    def _reference(self, task: Task) -> Any:
        if task in self._computed:
            return self._computed[task]
        if task not in self.keys:
            entry = self._entry(task)
            # Dask learns how long tasks take by the first word of their keys.
            name = getattr(task.function, "__name__", "map").strip("_<>")
            self.keys[task] = f"{name}-{self._suffix}", len(self.entries)
            self.entries[self.keys[task]] = entry
        return self.keys[task]

    def _entry(self, task: Task) -> tuple:
        kind = id(task.function), isinstance(task, Shared)
        if kind not in self._calls:
            function = partial(tasks.share, task.function) if kind[1] else task.function
            self._calls[kind] = sealed(partial(tasks.run, self._needs, function))
        inputs = _own_inputs(task)
        arguments: list[Any] = []
        for argument in task.arguments:
            if not isinstance(argument, Task):
                if id(argument) not in self._values:
                    self._values[id(argument)] = sealed(argument)
                arguments.append(self._values[id(argument)])
            elif inputs == [argument] and self._uses[argument] == 1:
                # A plain chain runs as one task, so that what it hands on is never sent anywhere.
                arguments.append(self._entry(argument))
            else:
                arguments.append(self._reference(argument))
        return self._enter, self._calls[kind], *arguments
