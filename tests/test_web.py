"""The page of a real `maest serve`, in Chromium and through its API."""

import io
import re
import shutil
import tarfile
import textwrap
import urllib.parse
import zipfile

import pytest
from clusters import REPOSITORY, Cluster, Site
from playwright.sync_api import expect

from maest.api import remote
from maest.cluster.archives import program_files
from maest.core.errors import UsageError

TRIANGLE = (REPOSITORY / "examples/triangle_wrong.py").read_bytes()
HOSTILE = "</script><img src=x onerror=window.owned=1><script>window.owned=1</script>{{7*7}}"
# Its last branch cannot be reached, so the search takes all of its budget.
ENDLESS = b"def f(x: int):\n    if x > 0:\n        return 1\n    if x * x == 2:\n        return 2\n"

expect.set_options(timeout=60_000)


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, textwrap.dedent(text))
    return data.getvalue()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("site")) as cluster:
        yield Site(cluster.serve("--jobs", 1))
        assert "Traceback" not in cluster.log("serve")


def upload(page, label, name, data):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
    page.get_by_label(label).first.set_input_files(file)


def test_a_program_is_submitted_by_keyboard_inspected_and_run_again(site, page, project):
    page.goto(site.link)
    assert "token" not in page.url
    upload(page, "Program", "triangle_wrong.py", TRIANGLE)
    page.get_by_label("Seconds").fill("2")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("2 faults in 2 units")
    fault = page.get_by_role("article").filter(has_text="UnboundLocalError")
    expect(fault.locator(".call")).to_contain_text("classify(")
    expect(fault.locator(".marked")).to_contain_text("return kind")
    expect(page.locator(".plan .edge")).to_have_count(1)
    expect(page.locator("#source-0 .part")).to_have_count(1)
    expect(page.get_by_label("Testers")).to_contain_text("partition")
    page.get_by_text(re.compile("messages among")).press("Enter")
    expect(page.get_by_label("Sequence diagram")).to_contain_text("request generate")

    with page.expect_download() as download:
        page.get_by_role("link", name="Download the tests").click()
    shutil.unpack_archive(download.value.path(), project.root, "zip")
    project.write("triangle_wrong.py", TRIANGLE.decode())
    project.assert_green("maest-tests")

    page.set_viewport_size({"width": 360, "height": 700})
    first = page.url
    for url in (first, f"http://{site.address}/agents", f"http://{site.address}/"):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    row = page.get_by_role("row").filter(has_text=first[-8:])
    expect(row).to_contain_text("2 faults in 2 units")
    row.get_by_role("button", name="Run again").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("2 faults in 2 units")
    assert page.url != first


def test_a_job_is_followed_live_and_cancelled(site, page):
    page.goto(site.link)
    upload(page, "Program", "endless.py", ENDLESS)
    page.get_by_label("Seconds").fill("600")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_role("log")).to_contain_text("class C0")
    expect(page.locator("#covered")).to_have_text("3 of 4")
    assert site.ask(f"/api/jobs/{page.url[-8:]}/report")[0] == 409
    agents = site.ask("/api/agents")[1]["agents"]
    assert sum(agent["load"]["tasks"] for agent in agents if agent["role"] == "planning") == 1
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("0 faults in 1 unit, interrupted")


def test_hostile_text_stays_text(site, page):
    files = {
        "app/<b>x.txt": "",
        "app/evil.py": f"""
            def f(x: int):  # {HOSTILE}
                '''
                >>> f(1)
                2
                '''
                return {HOSTILE!r}
            """,
        "app/test_evil.py": f"""
            import evil, pytest

            @pytest.mark.parametrize("text", [{HOSTILE!r}])
            def test_it(text):
                raise ValueError(evil.f(1))

            def test_passes():
                assert evil.f(1)
            """,
    }
    page.goto(site.link)
    for command, place in [("test", ".fault .actual"), *[("run", ".long tbody")] * 2]:
        job = site.ended(program=("<i>app.zip", zipped(files)), command=command, budget=1)
        page.goto(f"http://{site.address}/jobs/{job}")
        expect(page.locator(place)).to_contain_text(HOSTILE)
        assert page.evaluate("[window.owned, document.images.length]") == [None, 0]
    expect(page.locator(".map")).to_contain_text("evil.py")
    page.goto(f"http://{site.address}/jobs/{job}/report?format=" + urllib.parse.quote(HOSTILE))
    expect(page.get_by_role("alert")).to_contain_text("format should be one of")
    # The browser says so of any answer that is an error.
    page.complaints.pop()


def test_the_api_takes_a_specification_and_an_upload_cannot_reach_the_server(site, project):
    marker = site.cluster.base / "ran"
    files = {
        "shop/src/shop.py": "def rate(age: int) -> int:\n    return 50 if age <= 18 else 100\n",
        "shop/python": f"#!/bin/sh\ntouch {marker}",
        "shop/pyproject.toml": f'[tool.maest]\npython = "./python"\nout = "{marker}"\n',
    }
    table = "age,result\n<18,50\n>=18,100\n"
    job = site.ended(
        program=("shop.zip", zipped(files)),
        specification=("rate", table.encode()),
        specification_language="CSV",
        budget=2,
    )
    [fault] = site.ask(f"/api/jobs/{job}/report")[1]["faults"]
    assert (fault["call"], fault["file"], marker.exists()) == ("rate(18)", "src/shop.py", False)
    for name in ("html", "markdown", "junit", "sarif", "cobertura"):
        status, data = site.ask(f"/api/jobs/{job}/report?format={name}")
        assert status == 200
        assert b"src/shop.py" in data
        assert str(site.cluster.base).encode() not in data
    for data in (
        zipped({"src/shop.py": files["shop/src/shop.py"]}),
        site.ask(f"/api/jobs/{job}/tests")[1],
    ):
        zipfile.ZipFile(io.BytesIO(data)).extractall(project.root)
    project.assert_green("maest-tests")
    assert list(project.test(".").verdicts) == ["shop.rate"]
    in_c = site.ended(program=("half.c", b"int half(int n) { return n / 2; }"), budget=0.5)
    written = zipfile.ZipFile(io.BytesIO(site.ask(f"/api/jobs/{in_c}/tests")[1]))
    assert b'#include "../half.c"' in written.read("maest-tests/test_half_maest.c")
    broken = site.ended(program=("my shop.v2 (1).py", b"def f(:"))
    said = site.ask(f"/api/jobs/{broken}/report?format=html")[1].decode()
    assert "Nothing could be checked" in said and "error at my_shop_v2.py:1" in said
    assert job in [line["id"] for line in site.ask("/api/jobs")[1]["jobs"]]

    files["shop/pyproject.toml"] = f'[tool.maest]\nspec = "{site.cluster.user}"\n'
    assert "not in the upload" in site.submit(program=("shop.zip", zipped(files)))[1]["error"]
    for fields, said in [
        ({}, "choose a program"),
        ({"program": ("a.zip", b"PK nonsense")}, "nor a zip or tar"),
        ({"program": ("a.py", b""), "budget": "soon"}, "budget is soon"),
        ({"program": ("a.py", b""), "language": "cobol"}, "language is cobol"),
        ({"program": ("a.py", b""), "python": "/bin/sh"}, "only these fields"),
        ({"program": ("a.py", b""), "targets": "../b.py"}, "outside the project"),
    ]:
        status, answer = site.submit(**fields or {"budget": 1})
        assert (status, said in answer["error"]) == (400, True), answer


def test_the_list_has_each_result_as_its_report_has_it_for_those_who_may_see_that(site):
    files = {"a.py": "def f():\n    return missing\n\ndef g():\n    return absent\n"}
    first = site.ended(program=("a.zip", zipped(files)), command="analyze")
    files["maest-accepted.txt"] = site.ask(f"/api/jobs/{first}/report")[1]["anomalies"][0]["id"]
    site.ended(program=("a.zip", zipped(files)), command="analyze")
    listed = site.ask("/api/jobs?last=2")[1]["jobs"]
    assert [line["outcome"] for line in listed] == ["1 anomaly", "2 anomalies"]
    stranger = site.cluster.account("user", "stranger")
    assert [line.outcome for line in remote.jobs(stranger, 2)] == ["", ""]


def test_an_uploader_is_given_no_advice_that_needs_an_option(site):
    files = {"a.py": "import absent", "b.py": "import os\nos.environ['KEY']"}
    job = site.ended(program=("needy.zip", zipped(files)), budget=1)
    problems = site.ask(f"/api/jobs/{job}/report")[1]["problems"]
    files = {"a.py": "def f(): return 1", "test_a.py": "def test_it(): assert 0"}
    job = site.ended(program=("red.zip", zipped(files)), command="mutate")
    said = [
        *(problem["message"] for problem in problems),
        site.ask(f"/api/jobs/{job}")[1]["failure"],
    ]
    for message, cause in zip(said, ["needs absent", "KEY", "test_it"], strict=True):
        assert (cause in message, re.findall(r"--\w+", message)) == (True, ["--cluster"]), message


def test_the_server_needs_its_token_and_refuses_strangers_and_large_uploads(site):
    assert site.address.startswith("127.0.0.1:")
    assert site.cluster.maest("web", "--token").strip() == site.token
    for path in ("/", "/api/jobs", "/agents", "/?token=wrong", "/api/nothing"):
        assert site.ask(path, Authorization="")[0] == 401
    assert site.ask("/api/jobs", Authorization="Bearer wrong")[0] == 401
    assert site.ask("/api/jobs", Host="attacker.example")[0] == 403
    assert site.ask("/api/jobs", "POST", Origin="http://127.0.0.1:1")[0] == 403
    assert site.ask("/api/jobs/00000000")[0] == 404
    large = {"Content-Type": "multipart/form-data; boundary=cut", "Content-Length": str(1 << 30)}
    assert site.ask("/api/jobs", "POST", **large)[0] == 413


def test_an_archive_gives_only_plain_files_within_the_project():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name in ("./p/a.py", "./p/.env", "./p/.git/config", "./p/link.py"):
            member = tarfile.TarInfo(name)
            if "link" in name:
                member.type, member.linkname = tarfile.SYMTYPE, "../outside"
            archive.addfile(member, io.BytesIO())
    assert program_files("p.tar.gz", data.getvalue()) == {"a.py": b""}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a" * 100_000))
    with pytest.raises(UsageError, match="header is past the limit"):
        program_files("p.tar.gz", data.getvalue())
    assert list(program_files("p.zip", zipped({"p/__init__.py": ""}))) == ["p/__init__.py"]
    for files, said in [
        ({"../a.py": ""}, "leaves"),
        ({"/a.py": ""}, "leaves"),
        ({"a.txt": ""}, "no Python or C file"),
        ({f"{n}.py": "" for n in range(20_001)}, "past the limit"),
    ]:
        with pytest.raises(UsageError, match=said):
            program_files("p.zip", zipped(files))
