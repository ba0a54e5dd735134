"""One check of kept runs, for each of the three servers."""

import time

import httpx

from support.plans import node


def check_kept_runs(server, model, path, last_line, other=None):
    """`path` is a file in the served folder. `other` is a second instance, if there is one."""
    headers = {"x-api-key": server.key} if server.key else {}
    with (
        httpx.Client(base_url=server.url, headers=headers, timeout=60) as one,
        httpx.Client(base_url=(other or server).url, headers=headers, timeout=60) as two,
    ):
        mine, theirs = (
            one.post("/threads", json={"metadata": {"title": "t"}}).json()["thread_id"]
            for _ in range(2)
        )
        chart = node("node2", "chart", input="#node1", x="line", y="line")
        model.says(node("node1", "cat", path=path) + chart + "ANSWER:\n#node2")
        kept = _ask(one, mine, "Chart the lines, please.")["kept"]
        run = f"/chat/threads/{mine}/kept/{kept}"

        assert [n["id"] for n in two.get(run).json()["record"]["nodes"]] == ["node1", "node2"]
        query = {"node": "1:node1", "sort": "line", "descending": True, "limit": 1}
        page = two.get(f"{run}/rows", params=query).json()
        assert (page["total"], page["rows"][0]["line"]) == (last_line, last_line)
        assert page["origins"][0]["first_line"] == last_line
        for format, start in (("csv", b'\xef\xbb\xbf"path"'), ("xlsx", b"PK"), ("svg", b"<?xml")):
            file = two.get(f"{run}/file.{format}?node=node2")
            assert file.content.startswith(start), file.text
        assert two.get(f"{run}/rows?node=node1&sort=absent").status_code == 422
        assert two.get(f"{run}/rows?node=absent").status_code == 404
        assert two.get(run.replace(mine, theirs)).status_code == 404

        model.says(node("node1", "count", input="#prev1") + "ANSWER: #node1.count")
        assert _ask(two, mine, "Count them, please.")["answer"].split()[0] == str(last_line)
        assert one.delete(f"/threads/{mine}").is_success
        assert two.get(run).status_code == 404


def _ask(client, thread, text):
    message = {"role": "user", "content": text}
    body = {"assistant_id": "dagrep", "input": {"messages": [message]}}
    client.post(f"/threads/{thread}/runs", json=body).raise_for_status()
    for _ in range(1200):
        messages = client.get(f"/threads/{thread}/state").json()["values"].get("messages", [])
        if len(messages) > 1 and messages[-2]["content"] == text:
            return messages[-1]["response_metadata"]["dagrep"]
        time.sleep(0.05)
    raise AssertionError("no answer came")
