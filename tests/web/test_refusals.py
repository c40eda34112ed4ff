from restock.web.refusals import MOST_CAUSES
from tests.live.rig import sale
from tests.web.serving import serving


def test_a_server_with_a_token_file_makes_its_token_once_and_counts_what_it_turns_away(embedded, tmp_path):
    file = tmp_path / "tokens" / "write"
    with serving(embedded, RESTOCK_TOKEN_FILE=str(file)) as http:
        assert http.get("/feeds").status_code == 401
    token = file.read_text().strip()
    assert file.stat().st_mode & 0o077 == 0

    with serving(embedded, RESTOCK_TOKEN_FILE=str(file)) as http:
        for _ in range(3):
            http.post("/events", json=sale("tea", "1"), headers={"Authorization": "Bearer mistyped-token-0123"})
        http.headers["Authorization"] = f"Bearer {token}"
        http.post("/events", json=sale("tea", "1", -2))
        for number in range(2 * MOST_CAUSES):
            assert http.post("/events", json=sale("tea", "1", time=f"<b>{number}")).status_code == 422
        rows = http.get("/feeds").text.partition('id="refused"')[2].partition("</table>")[0].split("<tr>")[2:]

    assert len(rows) == MOST_CAUSES + 1
    assert '"n">3<' in rows[-1] and "valid token" in rows[-1] and "$.quantity" in rows[-2]
    assert f'"n">{MOST_CAUSES + 2}<' in rows[0] and "<b>" not in "".join(rows)
    said = embedded.workers[-1].log.read_text()
    assert said.count("refused a post") == MOST_CAUSES + 1 and "mistyped" not in said and token not in said
