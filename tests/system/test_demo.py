import re
from pathlib import Path

import httpx

from missioncontrol.home import Home
from tests.system.instance import Instance


class Demo(Instance):
    verb = "demo"

    def start(self):
        super().start()
        self.own_home, self.home = self.home, Home(Path(re.search("with its data in (.*)", self.output())[1]))
        self.api.headers["Authorization"] = f"Bearer {self.home.operator_token()}"
        self.link = self.wait_for(lambda: re.search(r"Sign in, once, at (\S+)", self.output()))[1]
        return self

    def __exit__(self, *_):
        self.stop()
        self.api.close()


def test_the_demo_lands_its_script_without_a_key_and_leaves_nothing_behind(tmp_path):
    elsewhere = {"ANTHROPIC_API_KEY": "dummy-key", "ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}
    with Demo(tmp_path, **elsewhere) as demo, httpx.Client(trust_env=False, follow_redirects=True) as browser:
        assert "The model replays a script" in browser.get(demo.start().link).text
        assert [provider["name"] for provider in demo.get("/api/providers")["results"]] == ["replay"]
        (proposal,) = demo.get("/api/missions", status="proposed")["results"]
        demo.post(f"/api/missions/{proposal['id']}/approve")
        chat = demo.post("/api/conversations", agent=1)["id"]
        reply = demo.post(f"/api/conversations/{chat}/messages", text="Anything wrong?", wait=True)["reply"]
        assert len(reply["actions"]) == 1

        demo.wait_for(lambda: len(demo.get("/api/tasks", status="done")["results"]) == 6, timeout=180)
        assert "999 != 1000" in browser.get(f"{demo.url}/tasks/1").text
        assert "divmod" in (demo.home.path.parent / "till" / "bills.py").read_text()
        assert demo.stop() == 0

    assert not demo.home.path.parent.exists()
    assert not demo.own_home.recorded_url()
