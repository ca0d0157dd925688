"""A thread that records warnings waits for other threads' tasks, but never for ever."""

from threading import Thread

from sslmc_cli.warning_turns import recorded_warnings, sharing_warnings


def test_a_task_that_ctrl_c_left_open_holds_up_no_other_thread():
    def record():
        with recorded_warnings():
            pass

    with sharing_warnings():  # as if an interrupt had struck just before its end
        (thread := Thread(target=record, daemon=True)).start()
        thread.join(timeout=20)
        assert not thread.is_alive()
