import threading

import numpy as np
import pytest

from regdiag.engine.budget import memory_budget
from regdiag.engine.cache import BlockCache
from regdiag.engine.dataset import Dataset, Part
from regdiag.engine.idle_threads import on_idle_threads
from regdiag.engine.plans import Shared, all_of, attempt, known, together, total
from regdiag.engine.resources import default_memory, default_threads
from regdiag.engine.runner import Job
from regdiag.engine.threads import Threads
from regdiag.errors import Undefined, UserError
from regdiag.numerics.arrow import texts


@pytest.fixture
def runner():
    with Threads(2, 1 << 30) as threads:
        yield threads


@pytest.fixture
def passes():
    return []


@pytest.fixture
def numbers(runner, passes):
    """0 to 9 in one part, noting each pass."""
    ((held, _),) = next(runner.keep([Job(lambda: [(np.arange(10), None)])], ""))
    return Dataset(runner, [Part(held)]).map(lambda block: passes.append(1) or block)


def squares_about_the_mean():
    mean = (yield from total(np.sum)) / 10
    return (yield from total(lambda block: ((block - mean) ** 2).sum()))


def undefined():
    yield from total(len)
    raise Undefined("no reason")


def test_asking_for_the_budget_costs_no_pass(numbers, passes):
    def within_budget():
        return (yield from memory_budget()), (yield from total(np.sum))

    assert numbers.run(together(total(len), together(within_budget(), total(np.max)))) == (10, ((1 << 30, 45), 9))
    assert len(passes) == 1


def test_plans_share_passes(numbers, passes):
    assert numbers.run(together(squares_about_the_mean(), total(len), known("k"))) == (82.5, 10, "k")
    assert len(passes) == 2


def test_known_plans_need_no_pass(numbers, passes):
    assert (numbers.run(all_of([known(1), all_of([])])), passes) == ([1, []], [])


def test_an_undefined_plan_does_not_stop_its_neighbours(numbers):
    reason, squares = numbers.run(together(attempt(undefined()), squares_about_the_mean()))
    assert (str(reason), squares) == ("no reason", 82.5)


def test_a_shared_plan_runs_once(numbers, passes):
    shared = Shared(squares_about_the_mean())
    assert numbers.run(all_of([shared.result(), shared.result()])) == [82.5, 82.5]
    assert (numbers.run(shared.result()), len(passes)) == (82.5, 2)


def test_all_who_wait_learn_that_a_shared_plan_is_undefined(numbers):
    shared = Shared(undefined())
    assert list(map(str, numbers.run(all_of([attempt(shared.result()) for _ in range(2)])))) == ["no reason"] * 2


def test_results_keep_the_jobs_order(runner):
    second_done = threading.Event()
    jobs = [Job(lambda: second_done.wait(30) and "first"), Job(lambda: second_done.set() or "second")]
    assert list(runner.results([*jobs, *(Job(lambda i=i: i) for i in range(9))], "")) == ["first", "second", *range(9)]


def test_the_error_is_that_of_the_earliest_job(runner):
    def fail(message):
        raise UserError(message)

    with pytest.raises(UserError, match="job 0"):
        list(runner.results([Job(lambda i=i: fail(f"job {i}")) for i in range(6)], ""))


def test_values_beyond_the_budget_come_back_from_disk():
    cache = BlockCache(1000)
    values = [(np.arange(100.0) + i, texts(["é", str(i)])) for i in range(3)]
    loaded = [held.load() for held in [cache.put(value) for value in values]]
    assert [found is value for found, value in zip(loaded, values, strict=True)] == [True, False, False]
    assert [(list(a), b) for a, b in loaded] == [(list(a), b) for a, b in values]
    cache.close()


def test_room_is_given_back_with_the_last_handle():
    cache, value = BlockCache(1000), np.arange(100.0)
    assert all(cache.put(value).load() is value for _ in range(3))


def test_values_give_way_to_reserved_memory():
    value = np.arange(100.0)
    with Threads(1, 2000) as runner:
        runner.reserve(1500)
        (((held, _),),) = runner.keep([Job(lambda: [(value, None)])], "")
        assert next(runner.results([Job(lambda kept: kept is not value and list(kept), [held])], "")) == list(value)


def test_a_failed_spill_names_the_remedies(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(UserError, match=r"memory=.*TMPDIR"):
        BlockCache(0).put(np.arange(10.0))


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/memory.max": "2097152", "a/b/memory.max": "max"}),
        ("4:memory:/a\n3:cpu:/", {"memory/a/memory.limit_in_bytes": "2097152"}),
    ],
)
def test_defaults_respect_a_container(tmp_path, membership, files):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**contents, "proc/self/cgroup": membership, "sys/fs/cgroup/cpu.max": "50000 100000"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert default_memory(tmp_path) == 1 << 20
    assert default_threads(tmp_path) == (1 if membership.startswith("0") else default_threads(tmp_path / "none"))


@pytest.mark.parametrize("mount", ["cpu", "cpu,cpuacct"])
@pytest.mark.parametrize(("quota", "threads"), [("250000", 3), ("-1", 64)])
def test_a_version_1_quota_limits_the_threads(tmp_path, monkeypatch, mount, quota, threads):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    files = {
        "proc/self/cgroup": "5:cpuset:/\n3:cpu,cpuacct:/docker/a",
        f"sys/fs/cgroup/{mount}/cpu.cfs_quota_us": quota,
        f"sys/fs/cgroup/{mount}/cpu.cfs_period_us": "100000",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert default_threads(tmp_path) == threads


def test_a_plan_borrows_the_threads_and_they_cannot_borrow_one_another():
    def names(_):
        return on_idle_threads(lambda _: threading.current_thread().name, [0, 1])

    def plan():
        return (yield from known(on_idle_threads(names, range(6))))

    with Threads(2, 1 << 30) as runner:
        found = Dataset(runner, []).run(plan())
    assert len(found) == 6
    assert all(first == second != threading.current_thread().name for first, second in found)
    assert names(None) == [threading.current_thread().name] * 2
