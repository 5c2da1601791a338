import time

from depthcal.dashboard.job_queue import ACTIVE, Queue


def finished(queue):
    for _ in range(2400):
        if not any(job.status in ACTIVE for job in queue.jobs()):
            break
        time.sleep(0.1)
    return queue.jobs()


def test_jobs_run_in_order_and_a_failed_one_shows_its_cause(store_path, tmp_path):
    (tmp_path / "p.csv").write_text("confidence,correct\n0.5,1\n")
    queue = Queue(store_path)
    queue.submit("too early", ["metrics"])
    queue.submit("import", ["import", str(tmp_path / "p.csv")])
    early, imported = finished(queue)
    assert (early.status, imported.status) == ("failed", "done")
    assert early.cause.startswith("The store") and "holds no runs" in early.cause
    queue.resume(early)
    assert [(job.title, job.status) for job in finished(queue)] == [("import", "done"), ("too early", "done")]
