"""Tests of the web page in Chromium, against a running server."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from callgrade.domain.findings import FINDING_CATALOG
from callgrade.domain.retraining_runs import RetrainingRun
from tests.helpers.api_client import post_call
from tests.helpers.captures import (
    CALLEE,
    CALLER,
    build_capture,
    drop_packet_bursts,
    packetize,
    shift_packets,
)
from tests.helpers.echo_calls import make_echo_call
from tests.helpers.models import copy_model_with_new_id
from tests.helpers.processes import require_executable, run_cli, run_server
from tests.helpers.signals import encode_wav, make_silence, make_speech

# User-supplied text that adds an element to the page if it is parsed as HTML.
MARKUP = "<img src=x onerror=alert(1)>"
# Has characters that a sign-in link must percent-encode.
API_KEY = "admin+/=&%key"
RATER_KEY = "rater-key"
FEEDBACK_KEY = "feedback-key"
FINE_TEXT = "The audio is fine"
ALL_VIEWS = ["Inspect", "Calls", "Label", "Models"]
TICKET_URL_PATTERN = re.compile(r"/queue/")
CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--mute-audio",
]
COUNT_CANVAS_COLORS_SCRIPT = """canvas => {
    const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Set(new Uint32Array(image.data.buffer)).size;
}"""
WAIT_FOR_PLAYBACK_SCRIPT = """audio => new Promise(resolve => {
    if (audio.currentTime > 0) resolve();
    audio.addEventListener("timeupdate", () => audio.currentTime > 0 && resolve());
})"""

RECORD_PLAYBACK_START_SCRIPT = """audio => audio.addEventListener("seeking", () => {
    audio.dataset.startSeconds = audio.currentTime;
})"""

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=require_executable("chromium"), args=CHROMIUM_ARGUMENTS
        )


@pytest.fixture
def expected_error_statuses():
    """HTTP error statuses that the test provokes, and that Chromium therefore logs."""
    return set()


@pytest.fixture
def page(browser, expected_error_statuses):
    """A browser tab. Teardown fails on unexpected console errors and on parsed MARKUP."""
    page = browser.new_page()
    error_messages = []

    def record_console_error(message):
        if message.type == "error":
            error_messages.append(message.text)

    def is_expected(message):
        return any(f"status of {status}" in message for status in expected_error_statuses)

    page.on("console", record_console_error)
    page.on("pageerror", lambda error: error_messages.append(str(error)))
    yield page
    image_count = page.locator("main img").count()
    page.close()
    assert image_count == 0
    assert [message for message in error_messages if not is_expected(message)] == []


@pytest.fixture
def server(sqlite_store):
    """A client, with every right, of a server that has configured keys.

    Tests list it before `page`, so that the tab closes first and no pending request fails.
    """
    with run_server(
        CALLGRADE_API_KEY=API_KEY,
        CALLGRADE_RATER_KEY=RATER_KEY,
        CALLGRADE_FEEDBACK_KEY=FEEDBACK_KEY,
    ) as client:
        client.headers["Authorization"] = f"Bearer {API_KEY}"
        yield client


def open_sign_in_link(page, server, key=API_KEY):
    page.goto(f"{server.base_url}/#key={quote(key, safe='')}")


def open_view(page, server, view_title):
    open_sign_in_link(page, server)
    get_navigation_links(page).filter(has_text=view_title).click()


def submit_sign_in_form(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def get_navigation_links(page):
    return page.get_by_role("navigation").get_by_role("link")


def upload_file(page, file_name, content):
    file = {"name": file_name, "mimeType": "", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)


def assert_heading_visible(page, title):
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()


def assert_audio_playing(page):
    expect(page.locator("audio").first).to_have_js_property("paused", False)


def play_clip(page, title):
    assert_heading_visible(page, title)
    page.keyboard.press("p")
    page.locator("audio").evaluate(WAIT_FOR_PLAYBACK_SCRIPT)


def submit_rating(page, shortcuts):
    page.keyboard.type(shortcuts)
    page.keyboard.press("Enter")


def start_expert_labelling(page, server):
    open_view(page, server, "Label")
    page.get_by_label("Your name").fill("expert-1")
    page.get_by_label("I am an expert").check()
    page.get_by_role("button", name="Start").click()


def get_finding_items(page):
    return page.get_by_role("list", name="Findings").get_by_role("listitem")


def upload_with_verdict(page, content, verdict):
    """Uploads `content`, whose audio the server decodes, and answers /classify with `verdict`."""
    page.route(re.compile(r"/classify"), lambda route: route.fulfill(json=verdict), times=1)
    upload_file(page, "upload", content)


def make_finding(finding_type, channel, intervals_s=(), confidence=0.9, **measurements):
    return {
        "type": finding_type,
        "channel": channel,
        "confidence": confidence,
        "intervals": [{"start_s": start_s, "end_s": end_s} for start_s, end_s in intervals_s],
        "measurements": measurements,
    }


def send_not_found(route):
    route.fulfill(status=404, json={"detail": "the ticket has expired"})


def test_sign_in_link_on_load_stores_key_and_removes_it_from_history(server, page):
    open_sign_in_link(page, server)
    expect(get_navigation_links(page)).to_have_text(ALL_VIEWS)
    assert page.evaluate("location.href") == f"{server.base_url}/"
    history_urls = page.evaluate("navigation.entries().map(entry => entry.url)")
    assert history_urls == [f"{server.base_url}/"]

    page.reload()
    expect(get_navigation_links(page)).to_have_text(ALL_VIEWS)


def test_sign_in_link_on_hash_change_opens_requested_view(server, page, expected_error_statuses):
    expected_error_statuses.add(401)
    page.goto(f"{server.base_url}/#models")
    assert_heading_visible(page, "Sign in")

    open_sign_in_link(page, server)
    assert_heading_visible(page, "Models")
    history_urls = page.evaluate("navigation.entries().map(entry => entry.url)")
    assert set(history_urls) == {f"{server.base_url}/#models"}


def test_sign_in_link_with_unusable_key_shows_form_with_cause(
    server, page, expected_error_statuses
):
    expected_error_statuses.add(401)
    for key, cause in [
        ("wrong", "not known"),
        (FEEDBACK_KEY, "only sends feedback"),
        ("not-ascii…", "not known"),
    ]:
        open_sign_in_link(page, server, key)
        expect(page.get_by_role("alert")).to_contain_text(cause)
        expect(page.get_by_label("API key")).to_be_visible()
        assert page.evaluate("location.hash") == ""
        assert page.evaluate("sessionStorage.length") == 0


def test_sign_in_form_with_valid_key_opens_requested_view_until_sign_out(
    server, page, expected_error_statuses
):
    expected_error_statuses.add(401)
    page.goto(f"{server.base_url}/#calls")
    expect(page.get_by_role("main")).to_contain_text("link that callgrade serve printed")
    expect(page.get_by_role("main")).to_contain_text("output of callgrade key")
    submit_sign_in_form(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not known")

    submit_sign_in_form(page, API_KEY)
    assert_heading_visible(page, "Calls")

    page.get_by_role("button", name="Sign out").click()
    assert_heading_visible(page, "Sign in")
    assert page.evaluate("sessionStorage.length") == 0


def test_page_without_configured_key_inspects_and_requires_generated_key_for_other_views(
    page, sqlite_store, expected_error_statuses
):
    expected_error_statuses.add(401)
    with run_server() as server:
        page.goto(str(server.base_url))
        page.get_by_role("button", name="Quiet").click()
        expect(page.get_by_text("Check the microphone gain")).to_be_visible()
        assert get_navigation_links(page).all_inner_texts() == ["Inspect", "Sign in"]

        for route in ("sign-in", "label", "models", "calls"):
            get_navigation_links(page).filter(has_text="Inspect").click()
            assert_heading_visible(page, "Why did this call sound bad?")
            page.goto(f"{server.base_url}/#{route}")
            assert_heading_visible(page, "Sign in")

        submit_sign_in_form(page, "wrong")
        expect(page.get_by_role("alert")).to_contain_text("not known")
        expect(get_navigation_links(page)).to_have_text(["Inspect", "Sign in"])

        submit_sign_in_form(page, run_cli("key").stdout.strip())
        expect(page.get_by_text("No calls are stored yet")).to_be_visible()
        expect(get_navigation_links(page)).to_have_text(ALL_VIEWS)


def test_inspect_view_with_uploads_shows_verdicts_and_plays_segment(
    server, page, expected_error_statuses
):
    open_sign_in_link(page, server)
    low_volume_gsm = encode_wav(make_speech(9, dbfs=-45), 8_000, "GSM610", "RAW")
    upload_file(page, f"{MARKUP}.gsm", low_volume_gsm)
    assert_heading_visible(page, f"{MARKUP}.gsm")
    expect(page.get_by_text("Check the microphone gain")).to_be_visible()
    page.get_by_role("button", name="Play Low volume").press("Enter")
    assert_audio_playing(page)
    assert page.locator(".spectrogram").evaluate(COUNT_CANVAS_COLORS_SCRIPT) > 100

    page.get_by_role("button", name="Two-leg call").click()
    expect(page.locator("article").first.locator(".leg")).to_have_count(2)

    packets = drop_packet_bursts(packetize(make_speech(9)), 0.2, seed=0)
    upload_file(page, "call.pcap", build_capture(packets))
    expect(page.get_by_text("Packets were lost or late")).to_be_visible()
    expect(page.locator(".leg").first).to_contain_text("E-model MOS")

    expected_error_statuses.add(422)
    upload_file(page, "notes.wav", b"not audio")
    expect(page.get_by_role("alert")).to_contain_text("notes.wav: not audio")


def test_inspect_view_with_echo_leads_with_finding_and_plays_its_leg(server, page):
    open_sign_in_link(page, server)
    upload_file(page, "call.wav", encode_wav(make_echo_call(delay_s=0.25)))
    expect(page.locator(".headline .badge")).to_have_text(["Echo"])
    expect(page.locator(".leg .title")).to_have_text(["Leg 0No findings", "Leg 1Echo"])
    for text in ["Leg 1", "Delay250 ms", "SourceLeg 0", FINDING_CATALOG["echo"].advice]:
        expect(get_finding_items(page)).to_contain_text(text)
    expect(page.get_by_role("main")).not_to_contain_text(re.compile(f"{FINE_TEXT}|No impairment"))
    expect(page.locator(".probability")).to_have_count(10)

    get_finding_items(page).get_by_role("button").first.click()
    expect(page.locator("audio").nth(1)).to_have_js_property("paused", False)
    expect(page.locator("audio").nth(0)).to_have_js_property("paused", True)


def test_inspect_view_without_findings_says_fine_only_of_classified_audio(server, page):
    open_sign_in_link(page, server)
    speech = encode_wav(make_speech(6))
    upload_file(page, "speech.wav", speech)
    newest_card = page.locator("article").first
    expect(newest_card).to_contain_text(FINE_TEXT)

    upload_file(page, "silence.wav", encode_wav(make_silence(3)))
    expect(newest_card.locator(".headline .badge")).to_have_text("No speech")
    expect(newest_card).not_to_contain_text(FINE_TEXT)

    verdict = server.post("/classify", content=speech).json()
    verdict["channels"].append({"channel": 1, "status": "encrypted", "segments": []})
    upload_with_verdict(page, speech, verdict)
    expect(newest_card).to_contain_text("Part of this call could not be read")
    expect(newest_card).not_to_contain_text(FINE_TEXT)


def test_inspect_view_with_late_stream_draws_and_plays_intervals_on_its_clock(server, page):
    late_packets = packetize(make_speech(10, start=20), ssrc=8, ends=(CALLEE, CALLER))
    capture = build_capture([*packetize(make_speech(25)), *shift_packets(late_packets, time=5)])
    verdict = server.post("/classify", content=capture).json()
    assert verdict["channels"][1]["rtp"]["start_s"] == 5
    verdict["findings"] = [
        make_finding("one_way_audio", 1, [(16, 25)]),
        make_finding("dropout", 1, [(7, 8), (10, 12)]),
    ]
    open_sign_in_link(page, server)
    upload_with_verdict(page, capture, verdict)

    # The axis is from 5 s, where the stream starts, to 25 s, where the last finding ends.
    second_dropout = page.get_by_role("button", name="Play Dropout, 0:10–0:12")
    assert second_dropout.evaluate("({ style }) => [style.left, style.width]") == ["25%", "10%"]
    expect(page.get_by_role("img", name="One-way audio, 0:16–0:25")).to_be_visible()
    expect(page.get_by_role("button", name="One-way audio")).to_have_count(0)

    audio = page.locator("audio").nth(1)
    audio.evaluate(RECORD_PLAYBACK_START_SCRIPT)
    page.get_by_role("button", name="Play Dropout, 0:07–0:08").press("ArrowRight")
    page.keyboard.press("Enter")
    expect(audio).to_have_attribute("data-start-seconds", re.compile(r"^4\.[56]"))
    expect(audio).to_have_js_property("paused", True)
    assert 7.5 <= audio.evaluate("audio => audio.currentTime") < 10
    expect(page.locator(".leg").nth(1).locator(".x-axis span").first).to_have_text("0:05")


def test_inspect_view_with_unknown_type_and_findings_without_audio_lists_them(server, page):
    speech = encode_wav(make_speech(6))
    verdict = server.post("/classify", content=speech).json()
    verdict["channels"] = [{"channel": 0, "status": "encrypted", "segments": []}]
    measurements = {"loss_fraction": 0.229, "gap_ms": 340, "rate_per_s": 2.4, "mos": 2.1}
    verdict["findings"] = [
        make_finding("no_media", None) | {"call_id": MARKUP},
        make_finding("packet_loss", 0, [(1, 2)], **measurements),
        make_finding(f"new_type {MARKUP}", None, [(3, 4)], confidence=0.6),
    ]
    open_sign_in_link(page, server)
    upload_with_verdict(page, speech, verdict)
    expect(get_finding_items(page)).to_contain_text(
        [
            f"No mediaWhole callCall-ID {MARKUP}",
            "0:01–0:02Loss22.9%Gap340 msRate2.4/sMOS2.1",
            f"New type {MARKUP}Whole callAmbiguous (60%)0:03–0:04",
        ]
    )
    expect(page.locator(".leg .badge")).to_have_text(["Packet loss", "Encrypted"])
    expect(page.get_by_role("img", name="Packet loss, 0:01–0:02")).to_be_visible()
    expect(page.locator("article").get_by_role("button")).to_have_count(0)


def test_call_detail_view_with_survey_tokens_separates_confirmed_from_not_found(server, page):
    post_call(server, "c", encode_wav(make_echo_call(delay_s=0.25)), legs=f"caller,{MARKUP}")
    for feedback in [
        {"labels": ["AudioEcho", "one-way-audio", MARKUP]},
        {"labels": ["echo"], "leg": MARKUP},
        {"labels": ["echo"], "leg": "caller"},
    ]:
        server.post("/feedback", json={"call_id": "c", **feedback}).raise_for_status()
    open_view(page, server, "Calls")
    page.get_by_role("link", name="c", exact=True).click()
    expect(get_finding_items(page)).to_contain_text(f"EchoLeg {MARKUP}")
    for title, expected_texts in {
        "Confirmed by users": [f"EchoLeg {MARKUP} · 2 of 3"],
        "Reported, but not found": ["One-way audio1 of 3", "EchoLeg caller · 1 of 3"],
        "Unknown tokens": [MARKUP],
    }.items():
        expect(page.get_by_role("group", name=title).locator(".chip")).to_have_text(expected_texts)


def test_calls_view_with_echo_and_one_way_calls_counts_and_filters_by_findings(server, page):
    one_way_call = np.stack([make_speech(30), make_silence(30)])
    post_call(server, "call-echo", encode_wav(make_echo_call(delay_s=0.25)), carrier="Acme")
    post_call(server, "call-one-way", encode_wav(one_way_call), carrier="Acme")
    post_call(server, "call-clean", carrier="Other")
    post_call(server, "call-silent", encode_wav(make_silence(3)), carrier="Other")
    open_view(page, server, "Calls")
    expect(page.get_by_role("link", name="Any finding 50% (2)")).to_be_visible()
    expect(page.get_by_role("link", name="Any finding: 2 (50%)")).to_be_visible()
    expect(page.get_by_role("row").nth(1)).to_contain_text("Acme2100% (2)")
    for call_id, expected_badge in {
        "call-echo": "Echo",
        "call-one-way": "One-way audio",
        "call-clean": "No findings",
        "call-silent": "No speech",
    }.items():
        badge = page.get_by_role("row", name=call_id).locator(".badge")
        expect(badge).to_contain_text([expected_badge])

    call_links = page.get_by_role("link", name="call-")
    page.get_by_role("link", name="Echo 25% (1)").click()
    expect(call_links).to_have_text(["call-echo"])
    expect(page.get_by_role("link", name="Echo: 1 (25%)")).to_be_visible()
    page.locator("#finding").select_option("none")
    expect(call_links).to_have_text(["call-silent", "call-clean"])
    page.locator("#finding").select_option("any")
    expect(call_links).to_have_text(["call-one-way", "call-echo"])


def test_calls_view_with_tag_and_day_filters_links_to_matching_call(server, page):
    open_view(page, server, "Calls")
    expect(page.get_by_text("No calls are stored yet")).to_be_visible()
    yesterday = datetime.now(UTC) - timedelta(days=1)
    call_id = f"a/b@{MARKUP}"
    post_call(server, "unimpaired", carrier="Acme")
    post_call(server, call_id, "choppy.wav", carrier=MARKUP, started_at=yesterday.isoformat())
    server.post("/feedback", json={"call_id": call_id, "comment": f"comment {MARKUP}"})
    page.reload()
    expect(page.get_by_role("link", name="Speech distortion 50% (1)")).to_be_visible()
    expect(page.get_by_role("link", name="unimpaired")).to_be_visible()

    page.get_by_role("row", name=MARKUP).get_by_role("link", name="100% (1)").first.click()
    expect(page.get_by_role("link", name="Any finding 100% (1)")).to_be_visible()
    expect(page.get_by_role("link", name="unimpaired")).to_have_count(0)
    page.get_by_role("link", name=f"Calls on {yesterday.date()}: 1").click()
    expect(page.get_by_role("link", name=f"{yesterday.date()} ✕")).to_be_visible()

    page.get_by_role("link", name=call_id).click()
    expect(page.get_by_text(f"comment {MARKUP}")).to_be_visible()
    page.get_by_role("button", name="Play Speech distortion").first.click()
    assert_audio_playing(page)


def test_label_view_after_qualification_stores_keyboard_feedback(server, page, sqlite_store):
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))

    def get_correct_rating():
        clip_urls = [url for url in requested_urls if "/qualification/" in url]
        is_impaired = "/0.wav" in clip_urls[-1] or "/3.wav" in clip_urls[-1]
        return "1" if is_impaired else "5"

    def run_qualification_test(get_rating):
        page.get_by_role("button", name="Take the short test").press("Enter")
        for clip_number in range(1, 5):
            play_clip(page, f"Test clip {clip_number} of 4")
            submit_rating(page, get_rating())

    post_call(server, "call-1", "noisy.wav")
    open_sign_in_link(page, server, RATER_KEY)
    expect(get_navigation_links(page)).to_have_text(["Label"])
    page.get_by_label("Your name").fill(MARKUP)
    page.keyboard.press("Enter")

    run_qualification_test(lambda: "5")
    expect(page.get_by_role("alert")).to_contain_text("not passed")
    run_qualification_test(get_correct_rating)

    play_clip(page, "Clip 1")
    submit_rating(page, "2cnd")  # Selecting an impairment (n, d) clears "No impairment" (c).
    expect(page.get_by_text("Nothing is left to label")).to_be_visible()

    [feedback] = sqlite_store.feedback.list_for_call("call-1")
    assert (feedback.rater, feedback.rating, feedback.source) == (MARKUP, 2, "crowd")
    assert feedback.labels == ["background_noise", "speech_distortion"]
    for url in requested_urls:
        assert url.removeprefix("blob:").startswith(str(server.base_url))


def test_label_view_with_404_on_submit_reports_it_and_shows_next_clip(
    server, page, sqlite_store, expected_error_statuses
):
    expected_error_statuses.add(404)
    post_call(server, "deleted", "noisy.wav")
    start_expert_labelling(page, server)
    play_clip(page, "Clip 1")
    server.delete("/calls/deleted").raise_for_status()
    post_call(server, "remaining", "clean.wav")

    submit_rating(page, "2n")
    expect(page.get_by_role("alert")).to_contain_text("rating was not saved")
    play_clip(page, "Clip 1")
    submit_rating(page, "5c")

    expect(page.get_by_text("You labelled 1.")).to_be_visible()
    [feedback] = sqlite_store.feedback.list_for_call("remaining")
    assert (feedback.rating, feedback.labels) == (5, ["no_impairment"])


def test_label_view_with_404_on_audio_shows_next_clip(server, page, expected_error_statuses):
    expected_error_statuses.add(404)
    post_call(server, "call-1", "noisy.wav")
    page.route(TICKET_URL_PATTERN, send_not_found, times=1)
    start_expert_labelling(page, server)

    expect(page.locator("audio[src]")).to_be_visible()
    play_clip(page, "Clip 1")
    submit_rating(page, "2n")
    expect(page.get_by_text("You labelled 1.")).to_be_visible()


def test_label_view_with_repeated_404_on_audio_stops_and_offers_retry(
    server, page, expected_error_statuses
):
    expected_error_statuses.add(404)
    post_call(server, "call-1", "noisy.wav")
    page.route(TICKET_URL_PATTERN, send_not_found)
    start_expert_labelling(page, server)

    retry_button = page.get_by_role("button", name="Try another clip")
    expect(retry_button).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("the ticket has expired")
    page.unroute(TICKET_URL_PATTERN)
    retry_button.click()
    expect(page.locator("audio[src]")).to_be_visible()


def test_models_view_with_retraining_run_shows_report_promotes_and_rolls_back(
    server, page, sqlite_store, tmp_path
):
    model_id = sqlite_store.registry.register(copy_model_with_new_id(tmp_path / "new"))
    confusion_matrix = [
        [0.72 if row == column else 0.07 for column in range(5)] for row in range(5)
    ]
    run = RetrainingRun(
        started_at=datetime.now(UTC),
        parent="cnn2d",
        challenger=model_id,
        reason="no gain",
        noise_matrices={"survey": confusion_matrix},
        raters=[
            {"rater": MARKUP, "source": "survey", "answers": 9, "reliability": 0.25},
            {"rater": None, "source": "survey", "answers": 4, "reliability": 0.5},
        ],
    )
    server.post("/feedback", json={"call_id": "c", "rating": 1, "rater": MARKUP}).raise_for_status()
    sqlite_store.registry.save_run(run)
    open_view(page, server, "Models")
    expect(page.get_by_text("no gain")).to_be_visible()
    expect(page.get_by_role("cell", name="0.72")).to_have_count(5)
    expect(page.get_by_role("row", name=MARKUP)).to_contain_text("25%")
    expect(page.get_by_role("row", name="(unnamed)")).to_contain_text("50%")

    page.get_by_role("button", name=f"Promote {model_id}").click()
    assert_heading_visible(page, f"Serving {model_id}")
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("row", name="Promoted")).to_contain_text("Bundled")
    assert sqlite_store.registry.list_promotion_history() == ["cnn2d"]
