"""A data folder keeps its settings from one start to the next."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from restock.cli.home import remembered
from restock.cli.options import read_settings
from restock.contract.settings import Settings
from restock.local.log import LocalLog
from restock.local.settings import settle_on

STORED = {"timezone": "Europe/Paris", "lead_time_days": 3, "fill_rate": 0.9}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, STORED),
        ({"lead_time_days": 5}, STORED | {"lead_time_days": 5}),
        ({"service_level": 0.99}, STORED | {"service_level": 0.99, "fill_rate": None}),
        ({"config": "cover_days = 2"}, {"timezone": "Europe/Paris", "cover_days": 2}),
    ],
)
async def test_an_option_changes_one_setting_and_a_config_file_replaces_the_terms(tmp_path, options, expected):
    (config := tmp_path / "shop.toml").write_text(options.get("config", ""))
    options = options | {"config": config if "config" in options else None}
    with closing(LocalLog(tmp_path / "data", create=True)) as log:
        await settle_on(log, Settings(**STORED))
        assert remembered(log, read_settings(**options), SimpleNamespace(params=options)) == Settings(**expected)
