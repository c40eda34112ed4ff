import json

import httpx
import pytest

from tests.live.rig import Installation
from tests.web.planner import history, running

PATH = "/posteriors/a%2Fb/tea%2Fbags"


def test_both_homes_serve_a_series_posterior_and_the_worker_serves_the_same_from_its_table(home):
    with running(home, history([("a/b", "tea/bags")], lambda _, __, day: 20 + day % 5 - 2)) as site:
        found = site.client.get(PATH).json()
        assert site.client.get("/posteriors/a%2Fb/rice").status_code == 404
        assert found["mean"] == pytest.approx(20, rel=0.1) and 1 < found["standard_deviation"] < 8
        levels = list(found["quantiles"].values())
        assert levels == sorted(levels) and found["quantiles"]["0.05"] < found["mean"] < found["quantiles"]["0.95"]

        if isinstance(home, Installation):
            (worker,), _ = home.workers, found.pop("freshness")
            assert json.loads(worker.get(PATH)) == found and worker.get("/posteriors/a%2Fb/rice") is None
            proxied = httpx.get(f"http://127.0.0.1:{worker.port}{PATH}", headers={"Via": "1.1 proxy"}, trust_env=False)
            assert proxied.status_code == 401
