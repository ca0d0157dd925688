"""A thread that records warnings waits for other threads' tasks, but never for ever."""

from threading import Event, Thread

from sslmc_cli.warning_turns import recorded_warnings, sharing_warnings


def record():
    with recorded_warnings():
        pass


def test_a_task_that_ctrl_c_left_open_holds_up_no_other_thread():
    with sharing_warnings():  # as if an interrupt had struck just before its end
        (thread := Thread(target=record, daemon=True)).start()
        thread.join(timeout=20)
        assert not thread.is_alive()


def test_a_task_within_a_task_does_not_wait_for_a_thread_that_waits_for_it():
    """A Dask worker enters once to unpickle its task, and once more to run it."""
    is_inside, is_waited_for = Event(), Event()

    def nested_task():
        with sharing_warnings():
            is_inside.set()
            is_waited_for.wait()
            with sharing_warnings():
                pass

    threads = [Thread(target=target, daemon=True) for target in (nested_task, record)]
    threads[0].start()
    is_inside.wait()
    threads[1].start()
    threads[1].join(timeout=0.2)
    assert threads[1].is_alive()  # it has the turn, and waits for the task
    is_waited_for.set()
    for thread in threads:
        thread.join(timeout=10)
        assert not thread.is_alive()
