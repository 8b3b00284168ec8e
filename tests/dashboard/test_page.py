"""The page in Chromium, against real services."""

import re
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

import autoeg
from autoeg.episodes import Graft, Grafting, Segment
from autoeg.serving import Listen
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay.server import ReplayServer
from autoeg_tutor.server import TutorServer
from autoeg_tutor.settings import TutorSettings
from tests.support.ports import free_port
from tests.support.stitched import add_counted, stitched_table
from tests.support.walks import SPACES


def value(page, card):
    return expect(page.locator(f"#{card} output"))


def service(page, name):
    return expect(page.locator("#services li", has_text=name))


def test_it_goes_from_no_table_to_an_empty_one_to_live_numbers(page, replay, client):
    page.goto(replay.url)
    expect(page.get_by_text("No tables yet")).to_be_visible()

    client.table("walker", **SPACES, capacity=20)
    for words in ("No episode has finished yet", "No policy published yet", "No grafts yet"):
        expect(page.get_by_text(words)).to_be_visible()
    expect(page.locator("#welcome")).to_be_hidden()
    expect(page.locator("body")).not_to_contain_text(re.compile("NaN|undefined|null"))

    table = stitched_table(client)
    table.publish_policy(b"weights")
    add_counted(table, 4, [1, 1, 4])
    table.sample(8, synthetic=0.25)
    value(page, "synthetic").to_have_text("25%")
    value(page, "returns").to_have_text("8")
    value(page, "fill").to_have_text("75%")
    value(page, "epsilon").to_have_text("0.5")
    value(page, "lag").to_have_text("3 steps")
    expect(page.locator("#written > p")).to_have_text("15 in all")
    page.locator("#returns .chart").hover(position={"x": 45, "y": 60})
    expect(page.locator("#returns .tip")).to_have_text("step 4\nmean return: 2")


def test_the_explorer_draws_sources_seam_and_gain_where_they_are(page, replay, client):
    table = stitched_table(client)
    page.goto(replay.url)
    expect(page.locator("#caption")).to_contain_text("Graft 1 earns 22 more than episode 1")
    expect(page.locator("#lanes .strong")).to_have_text(["Episode 1", "Episode 2", "Graft 1"])
    expect(page.locator("#lanes")).to_contain_text("seam error 0.125")
    expect(page.locator("#earned .gain")).to_have_text("+22")
    edges = page.locator("#lanes g:not(.unused) > .track").evaluate_all(
        "tracks => tracks.map(track => track.getBBox()).map(box => [box.x, box.x + box.width])"
    )
    origin, step = edges[0][0], (edges[0][1] - edges[0][0]) / 3
    # Each segment in its source, then in the graft.
    assert [[round((x - origin) / step, 2) for x in edge] for edge in edges] == [
        [0, 3],
        [0, 3],
        [2, 5],
        [3, 6],
    ]

    page.locator("#order").select_option("seam")
    expect(page.locator("#caption")).to_contain_text("Graft 2 earns 3 more than episode 3")
    page.locator("#grafts button[value='1']").click()
    expect(page.locator("#caption")).to_contain_text("Graft 1 ")
    page.reload()
    expect(page).to_have_url(f"{replay.url}/#table=walker&graft=1")
    expect(page.locator("#caption")).to_contain_text("Graft 1 ")

    table.add_grafts([Grafting(0, 0.5, 1)])
    expect(page.locator("#grafts button")).to_have_count(0)
    expect(page.locator("#caption")).to_contain_text("Graft 1 ")
    page.reload()
    expect(page.locator("#lanes")).to_contain_text("graft 1 was purged")


def test_a_graft_of_many_segments_is_drawn_in_part(page, replay, client):
    table = stitched_table(client)
    chain = tuple(Segment(1 + index % 3, 0, 2, 0.25) for index in range(30))
    table.add_grafts([Grafting(0, 0.5, 0, [Graft(chain)])])
    page.goto(replay.url)
    expect(page.locator("#caption")).to_contain_text(
        "29 seams, made under epsilon 0.5 · the first 8 segments"
    )
    expect(page.locator("#lanes .ribbon")).to_have_count(8)
    expect(page.locator("#earned .gain")).to_have_text("+68")


def test_it_says_who_waits_and_why(page, replay, client):
    table = stitched_table(client, samples_per_insert=1)
    page.goto(replay.url)
    value(page, "limiter").to_have_text("Nobody waits")
    with autoeg.connect(replay.address) as learner, ThreadPoolExecutor(1) as pool:
        pool.submit(learner.table("walker").sample, 14, timeout=240)
        value(page, "limiter").to_have_text("Readers wait")
        expect(page.locator("#callers [data-state=waiting]")).to_contain_text("credit for 12 of the 14 rows")
        service(page, "Learners").to_contain_text("1 waiting")
        add_counted(table, 4, [0, 0])
    value(page, "limiter").to_have_text("Nobody waits")


def test_tables_can_be_switched_and_a_deleted_one_says_so(page, replay, client):
    stitched_table(client, "a")
    other = client.table("b", **SPACES)
    page.goto(replay.url)
    value(page, "returns").to_have_text("8.67")
    page.locator("#tables").select_option("b")
    value(page, "returns").to_have_text("–")  # noqa: RUF001
    expect(page.locator("#lanes")).to_contain_text("No grafts yet")
    other.delete()
    expect(page.locator("#alert")).to_contain_text('table "b"')
    page.locator("#tables").select_option("a")
    value(page, "returns").to_have_text("8.67")
    expect(page.locator("#alert")).to_be_hidden()


def test_a_users_text_stays_text(page, replay, client):
    markup = "<img src=x onerror=alert(1)>"
    stitched_table(client)
    request = pb.SampleRequest(table={"name": "walker"}, options={"batch_size": 1}, client=markup)
    replay.service.call("Sample", request)
    page.goto(replay.url)
    expect(page.locator("#callers")).to_contain_text(markup)
    page.goto(f"{replay.url}/#table={markup}")
    expect(page.locator("#tables")).to_contain_text(markup)
    expect(page.locator("#alert")).to_be_visible()
    expect(page.locator("img")).to_have_count(1)


def test_it_fits_a_phone_and_follows_the_colour_scheme(page, replay, client):
    stitched_table(client)
    page.goto(replay.url)
    expect(page.locator("#lanes svg")).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 248)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 16, 23)")
    page.set_viewport_size({"width": 380, "height": 800})
    expect(page.locator("#returns svg")).to_have_attribute("width", "330")
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_behind_a_token_it_outlasts_the_tutor_and_a_restart_of_replay(page, tmp_path):
    listen, port, tutor_port = Listen(token="sesame"), free_port(), free_port()
    with autoeg.Tutor(f"127.0.0.1:{tutor_port}", token="sesame", timeout=120) as tutor:

        def replay():
            return ReplayServer(str(tmp_path / "journal"), listen, port=0, http_port=port, tutor=tutor)

        with replay() as server, autoeg.connect(server.address, token="sesame") as client:
            stitched_table(client)
            for path in ("/", "/dashboard/tables/walker", "/dashboard/page/main.js"):
                assert page.request.get(server.url + path).status == 401
            with TutorServer(TutorSettings(), ":memory:", listen, tutor_port):
                tutor.pin("walker", 0.25)
                page.goto(server.url.replace("//", "//anyone:sesame@"))
                service(page, "Tutor").to_contain_text("pinned at 0.25")
            service(page, "Tutor").to_contain_text("cannot reach the tutor")

        expect(page.locator("#connection")).to_have_text("Disconnected")
        expect(page.locator("#alert")).to_contain_text("These numbers are from")
        expect(page.locator("main")).to_have_class("stale")
        with replay():
            expect(page.locator("#connection")).to_have_text("Live")
            expect(page.locator("#alert")).to_be_hidden()
            expect(page.locator("#summary")).to_contain_text("12 steps")
