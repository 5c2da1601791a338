from depthcal.questions import open_benchmark
from depthcal.questions.selection import select


def test_a_limit_is_a_prefix_of_one_order_and_shots_are_never_scored():
    benchmark = open_benchmark("atlas")
    few, many = (select(benchmark, ["en", "sw"], limit=limit, shots=3, seed=0) for limit in (20, None))
    ids = [task.question.id for task in few]
    assert ids[:20] == ids[20:] == [task.question.id for task in many[:20]]
    assert len({task.question.subject for task in few}) > 3
    assert {shot.id for task in many for shot in task.shots}.isdisjoint(task.question.id for task in many)
    assert all(len(task.shots) == 3 and task.shots[0].language == task.question.language for task in few)
