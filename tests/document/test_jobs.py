import threading
from queue import SimpleQueue

from nnstudio.document.jobs import Jobs


def drain(jobs, posted):
    while jobs.is_running():
        posted.get(timeout=10)()


def test_a_later_call_counts_as_running_and_replaces_its_channels_earlier_one():
    posted, called = SimpleQueue(), []
    jobs = Jobs(posted.put)
    jobs.later("view", lambda: called.append("old"))
    jobs.later("view", lambda: called.append("new"))
    assert jobs.is_running("view") and jobs.status is None and not called
    drain(jobs, posted)
    assert called == ["new"]


def test_other_jobs_wait_at_their_next_report_for_one_that_goes_first():
    posted, order, passed_report = SimpleQueue(), [], threading.Event()
    jobs = Jobs(posted.put)

    def first(progress):
        progress.report("Laying out")
        passed_report.wait(0.2)
        order.append("first")

    def other(progress):
        progress.report("Compiling")
        order.append("other")
        passed_report.set()

    jobs.start("first", first, lambda _: None, goes_first=True)
    jobs.start("other", other, lambda _: None)
    drain(jobs, posted)
    assert order == ["first", "other"]
