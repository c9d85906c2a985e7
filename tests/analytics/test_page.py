import shutil
import stat

import pytest

from tests.analytics.shapes import boundary, chat
from tests.support.builder import filler
from tests.support.cli import cjc, refused

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HOSTILE = "\"'></title></style><script>window.hit=1</script><img src=x onerror=window.hit=1>"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def opened(browser, saved, tmp_path):
    """Opens the session's page, which must request nothing and log nothing."""
    target, noise, requests = tmp_path / "page.html", [], []

    def open_page(**options):
        cjc("inspect", saved(), "--html", target)
        page = browser.new_page(**options)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: noise.append(message.text))
        page.goto(target.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert (set(requests), noise) == ({target.as_uri()}, [])


def test_the_chart_marks_compactions_where_the_curve_falls(session, opened):
    chat(session, 50_000, 100_000, 159_000).compact("So far")
    page = chat(session.turns(40), 150_000) and opened()
    assert page.locator(".mark b").all_inner_texts() == ["1"]
    mark = page.locator(".mark").bounding_box()
    page.mouse.move(mark["x"] - 4, mark["y"] + 100)
    assert page.locator(".probe p:visible b").inner_text() == "159,000"
    page.mouse.move(mark["x"] + 3, mark["y"] + 100)
    assert page.locator(".probe p:visible b").inner_text() == "3,000"
    assert page.locator(".kept").bounding_box()["x"] > mark["x"]
    now, trim, compress = (o.bounding_box()["width"] for o in page.locator(".option .whole").all())
    assert 0 < max(trim, compress) < now


def test_hostile_text_stays_text(session, opened):
    boundary(chat(session, 150_000), trigger=HOSTILE)
    session.side("custom-title", customTitle=HOSTILE)
    session.user(HOSTILE + "W" * 5000)
    for _ in range(2):
        session.exchange(HOSTILE, {"command": "\u202e" + HOSTILE}, filler("x", 900))
    session.assistant(HOSTILE, cwd=HOSTILE, timestamp=HOSTILE, context=160_000)
    # With the page's own policy off, so that escaping alone has to hold.
    page = opened(bypass_csp=True, viewport={"width": 360, "height": 700})
    assert page.title() == page.locator("h1").inner_text() == HOSTILE
    assert page.locator("bdi", has_text=HOSTILE).count() >= 3
    assert page.locator("script, img, [onerror], a").count() == 0
    assert page.evaluate("window.hit") is None
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_light_and_dark(session, opened):
    chat(session, 0)
    page = opened()

    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        colours = page.evaluate(
            "(s => [s.color, s.backgroundColor])(getComputedStyle(document.body))"
        )
        return [int(colour[4:].split(",")[0]) for colour in colours]

    (ink, paper), (dark_ink, dark_paper) = brightness("light"), brightness("dark")
    assert max(ink, dark_paper) < 60
    assert min(paper, dark_ink) > 200


def test_no_rewound_text_and_a_private_file(session, saved, tmp_path, home):
    session.turn("REWOUND", 50_000)
    session.pointer(lastPrompt="REWOUND")
    session.leaf = None
    session.turns(3).pointer(lastPrompt="REWOUND")
    target = tmp_path / "page.html"
    found = cjc("inspect", saved(), "--html", target)
    assert "step001" in target.read_text()
    assert "REWOUND" not in target.read_text() + str(found)
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert refused("inspect", saved(), "--html", saved())["code"] == "output-is-input"
    assert (
        refused("inspect", saved(), "--html", home.config / "x")["code"] == "inside-config-folder"
    )


def test_a_long_session_makes_a_small_page_that_keeps_its_peak(session, saved, tmp_path):
    chat(session, *[50_000] * 1501, 77_777, *[50_000] * 1500)
    cjc("inspect", saved(), "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "77,777" in page
    assert len(page) < 200_000


def test_the_title_is_the_one_that_list_shows(session, home, tmp_path):
    session.turns(3).pointer(lastPrompt="Please handle step003 next")
    path = home.install(session.data())
    cjc("inspect", path, "--html", written := tmp_path / "page.html")
    (listed,) = cjc("list")["sessions"]
    assert f"<title>{listed['title']}</title>" in written.read_text()
