"""The HTML report, as text and in two browsers."""

import json
import re
from html import unescape

import numpy as np
import pytest
import soundfile

import adpcm_nn
from adpcm_nn.evaluation import listening
from adpcm_nn.evaluation.page import html_report
from adpcm_nn.evaluation.tables import COLUMNS
from evaluation import browsers
from support import SPEECH

NAMES = [
    '=<img src=x onerror=document.title=1>,$x".wav',
    "gain +-3dB.wav",
    "long" + "_name" * 40 + ".wav",
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The comparison, and the page's file."""
    folder = tmp_path_factory.mktemp("private")
    late_speech = np.pad(SPEECH, (20 * 8000, 8000))
    for name, pcm in zip(NAMES, (SPEECH, late_speech, SPEECH[::-1]), strict=True):
        soundfile.write(folder / name, pcm, 8000)
    (folder / "bad.wav").write_text("no")
    found = adpcm_nn.compare(
        folder, codecs=["g726", "gru@16kbps"], loss=3, burst=2, clips=True, threads=1
    )
    (page := folder / "page.html").write_text(html_report(found), "utf-8")
    return found, page


def test_the_top_names_the_winner_and_the_conditions(report):
    found, page = report
    text = page.read_text("utf-8")
    top = unescape(re.sub("<.*?>", "", text[text.index("<h1>") : text.index("<h2>")]))
    assert "adpcm-nn is best within 16" in top and "this product" in top
    for words in ("3% packet loss", "bursts of 2", "Redundancy is off", "skipped: 1", "delay 20"):
        assert words in top
    assert f"{found.conditions['packets_lost']} were lost" in top
    assert "gain +-3dB.wav" in text and "gated recurrent unit" in text
    assert page.parent.name not in text and "Skipped bad.wav" in text


def test_one_file_names_no_winner_and_the_line_to_beat_really_spends_32(report):
    path = report[1].with_name(NAMES[1])
    for codec, has_line in (("g726@4bit", False), ("g726@2bit", True)):
        found = adpcm_nn.compare(
            path, codecs=[codec, "gru@16kbps"], redundancy=True, clips=True, measures=(), threads=1
        )
        text = html_report(found)
        assert ("G.726, spending 32" in text) == has_line
        assert "too few to name a winner</h1>" in text and "is best" not in text


def test_an_excerpt_holds_the_speech(report):
    excerpt = report[0].excerpts[1]
    assert excerpt.start_s > 15 and len(excerpt.audio["original"]) == 8 * 8000
    assert np.abs(excerpt.audio["original"]).sum() > 0.99 * np.abs(SPEECH).sum()


def test_a_page_that_cannot_hold_every_file_says_so(report, monkeypatch):
    monkeypatch.setattr(listening, "MOST_SAMPLES", 300_000)
    paths = [report[1].with_name(name) for name in NAMES]
    found = adpcm_nn.compare(paths, codecs="g711", clips=True, measures=(), threads=1)
    assert "room for 2 of the 3 files" in html_report(found)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    with getattr(browsers, request.param)(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def each(browser, selector, expression):
    return browser.evaluate(
        f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})"
    )


def choose(browser, name, index):
    each(browser, f"#{name}", f"(e.selectedIndex = {index}, e.dispatchEvent(new Event('change')))")


def brightness(browser, canvas):
    pixels = "e.getContext('2d').getImageData(0, 0, e.width, e.height).data"
    return each(
        browser, canvas, f"{pixels}.reduce((most, n, i) => i % 4 < 3 && n > most ? n : most, 0)"
    )[0]


@pytest.mark.parametrize("width", [1280, 390])
def test_the_layout(report, browser, width):
    browser.open(report[1].as_uri(), width)
    browser.click("summary")
    choose(browser, "file", 2)
    assert browser.evaluate("[innerWidth, document.documentElement.scrollWidth <= innerWidth]") == [
        width,
        True,
    ]
    assert browser.evaluate("document.title") != "1"
    assert each(browser, "#file option", "e.textContent") == NAMES
    assert (
        browser.evaluate(
            "performance.getEntriesByType('resource').filter(e => !e.name.startsWith('blob:'))"
        )
        == []
    )
    assert each(browser, "#best tr", "e.getBoundingClientRect().bottom + scrollY")[1] < 800
    assert min(each(browser, "#charts text", "e.getBoundingClientRect().height")) > 10

    looks = "[e.querySelector('b').textContent, e.querySelector('i').style.background]"
    colours = dict(each(browser, "#legend .codec", looks))
    assert all(colours[name] == colour for name, colour in each(browser, ".codec", looks))
    lines = each(browser, "[id^=segsnr_db-curve] > path", "getComputedStyle(e).stroke")
    assert sorted(lines) == sorted(colours.values())
    buttons = set(each(browser, "#versions .codec", "e.textContent"))
    assert buttons == set(each(browser, "details .codec", "e.textContent"))
    assert {" ".join(name.split()) for name in buttons} == {
        "adpcm-nn at 16 kbit/s",
        *(f"G.726 at {bits} bits" for bits in (2, 3, 4)),
    }
    # The measure that ranks the codecs is seen without scrolling, and so is what they spend.
    seen = each(browser, "thead th", "e.getBoundingClientRect().right < innerWidth && e.innerText")
    assert seen[1:3] == [COLUMNS[report[0].best[0]["measure"]][0], "kbit/s"]

    # Scrolled to its far corner, a table still shows its headings and its names.
    each(browser, "details .scroll", "(e.style.maxHeight = '200px', e.scrollTo(9999, 9999))")
    place = "(box => [box.x, box.y].map(Math.round))(e.getBoundingClientRect())"
    (corner,) = each(browser, "details .scroll", place)
    assert each(browser, "details thead th", place)[-1][1] == corner[1]
    assert each(browser, "details tbody th", place)[-1][0] == corner[0]


@pytest.mark.parametrize("width", [1280, 390])
def test_the_players(report, browser, width):
    browser.open(report[1].as_uri(), width)
    choose(browser, "file", 1)
    assert each(browser, "#caption", "e.textContent")[0].startswith("An excerpt, from ")
    browser.click("[data-version='0']")
    browser.wait_for("player.currentTime > 0.3 && chosen.textContent == 'Original'")
    assert browser.evaluate("player.duration") == pytest.approx(8, abs=0.1)
    assert brightness(browser, "#signal") > 200 and brightness(browser, "#error") < 10
    before = browser.evaluate("(player.pause(), player.currentTime = 3, player.src)")
    browser.click("[data-version='1']")
    assert browser.evaluate("player.currentTime") > 2.9
    browser.wait_for("!player.paused && player.readyState > 2 && chosen.textContent != 'Original'")
    assert browser.evaluate("player.src") != before and brightness(browser, "#error") > 100
    row = next(row for row in report[0].files if row["name"] == NAMES[1])
    assert f"segSNR\xa0{row['segsnr_db']:.1f}," in each(browser, "#figures", "e.innerText")[0]
    assert f"{row['kbps']:.1f}" in each(browser, "[data-version='1'] small", "e.innerText")[0]


def test_the_spectrogram_puts_a_tone_in_its_bin(report, browser):
    browser.open(report[1].as_uri(), 1280)
    tone = "Array.from({length: 256}, (_, n) => Math.sin(2 * Math.PI * 37 * n / 256))"
    (column,) = browser.evaluate(f"spectra({tone}, 8000).map(each => [...each])")
    assert column[36:39] == pytest.approx([-6.02, 0, -6.02], abs=0.01)
    assert max(column[:36] + column[39:]) < -100


def test_after_back_the_player_holds_the_file_that_is_named(report, browser):
    browser.open(report[1].as_uri(), 1280)
    each(browser, "#file", "e.focus()")
    browser.press("ArrowDown")
    browser.wait_for("caption.innerText.startsWith('An excerpt')")
    (elsewhere := report[1].with_name("elsewhere.html")).write_text("elsewhere")
    browser.open(elsewhere.as_uri(), 1280)
    browser.back()
    browser.wait_for("document.readyState == 'complete' && window.player?.duration > 0")
    index, seconds = browser.evaluate("[file.selectedIndex, player.duration]")
    assert seconds == pytest.approx([len(SPEECH) / 8000, 8][index], abs=0.1)


@pytest.mark.parametrize("width", [1280, 390])
def test_the_blind_test_tells_nothing_until_its_last_round(report, browser, width):
    browser.open(report[1].as_uri(), width)

    def heard(name):
        browser.click(f"#play-{name}")
        browser.wait_for("!blind.paused && player.paused")
        return browser.evaluate("blind.src")

    def shown():
        return "".join(each(browser, "#setup, #score, #test", "e.offsetHeight ? e.innerText : ''"))

    browser.click("#begin")
    a, b = heard("a"), heard("b")
    browser.click("#is-a")  # X has not been heard, so this is no answer.
    first = shown()
    assert a != b and "Round 1 of 10" in first and "Original" not in first and "kbit" not in first
    each(browser, "#play-x", "e.focus()")
    for number in range(1, 11):  # By keyboard alone, and wrong twice.
        assert shown() == first.replace("Round 1", f"Round {number}")
        assert browser.evaluate("document.activeElement.id") == "play-x"
        browser.press("Enter")
        says_a = (browser.evaluate("blind.src") == a) == (number not in (3, 7))
        for key in ["Tab"] * (2 if says_a else 3) + ["Enter"]:
            browser.press(key)
    score = browser.evaluate("document.activeElement.innerText")
    assert "8 of 10 right" in score and "5.5%" in score and "does not show" in score
    assert ("A was Original" in score) == (a == browser.evaluate("sounds[0].address"))
    assert "adpcm-nn at" in score

    browser.click("#begin")
    heard("x"), browser.click("#is-a"), browser.click("#give-up")
    assert "no score" in shown() and "right" not in shown()
