import signal

import pytest

from burnish.workers.cpu_timeout import OutOfTime, cpu_timeout


def test_time_may_run_out_while_a_class_is_made():
    class Slow:
        def __set_name__(self, owner, name):
            signal.raise_signal(signal.SIGPROF)

    with pytest.raises(OutOfTime), cpu_timeout(60):
        type("Owner", (), {"field": Slow()})
