import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import nesy
from nesy.recursion import FRAMES, deep_recursion

TEXT = """sort S  rel known(S)  func v(S): Real  pred p(S)  pred big(Real)
    def large(x: S) = big(v(x) + 1)
    axiom a: forall x, y in S where known(x) and known(y): p(x) -> big(v(y))"""


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def test_threads_may_share_a_theory_from_its_first_call(frequent_switches):
    given = {"known": [True, False, True], "v": [0, 1, 2], "p": [0.25, torch.nan, 0.5], "big": torch.sigmoid}

    def work(theory):
        result = theory(**given)
        return (
            result.loss.item(),
            result.query("large").tolist(),
            result.report(worst=1),
            nesy.parse(TEXT).text,
        )

    expected, limit = work(nesy.parse(TEXT).compile()), sys.getrecursionlimit()
    with ThreadPoolExecutor(4) as pool:
        for _ in range(20):
            assert list(pool.map(work, [nesy.parse(TEXT).compile()] * 4)) == [expected] * 4
    assert sys.getrecursionlimit() == limit and gc.isenabled()


def test_the_recursion_limit_is_put_back_when_the_last_thread_is_done():
    limit, entered, finish = sys.getrecursionlimit(), threading.Event(), threading.Event()

    @deep_recursion()
    def walk():
        entered.set()
        finish.wait()

    thread = threading.Thread(target=walk)
    with deep_recursion():
        thread.start()
        entered.wait()
    meanwhile = sys.getrecursionlimit()
    finish.set()
    thread.join()
    assert (meanwhile, sys.getrecursionlimit()) == (FRAMES, limit)
