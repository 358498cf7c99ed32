"""The grid of apps by clusters."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import MARKUP, assert_fits_a_phone, await_polls, button
from tests.support.objects import configmap, named, propagation, replace_op


@pytest.fixture
def apps(ferry, ns):
    """`api` is well on eu, and `web` fails on us alone."""
    broken = [{"clusters": ["us"], "jsonPatch": [replace_op("/data/nothing", "x")]}]
    api, web = (configmap(ns, name) for name in ("api", "web"))
    ferry.place(propagation(ns, named(api), name="api", clusters=["eu"]), api)
    policy = propagation(ns, named(web), name="web", overrides=broken)
    ferry.place(policy, web, reason="OverrideFailed")
    return policy


def expect_grid(page, rows, columns):
    grid = page.get_by_role("grid")
    expect(grid.locator("tbody th b")).to_have_text(rows)
    expect(grid.locator("thead th b")).to_have_text(columns)


def test_trouble_comes_first_and_each_filter_is_in_the_url(page, visit, apps):
    visit("view")
    expect_grid(page, ["web", "api"], ["us", "eu"])
    expect(page.get_by_role("link", name="web on us")).to_contain_text("Failing")
    expect(page.get_by_role("link", name="web on eu")).to_contain_text("OK")
    expect(page.get_by_text("Queue")).to_have_count(0)
    assert_fits_a_phone(page)

    page.get_by_role("link", name="OK 1").click()
    expect(page).to_have_url("/?health=OK")
    page.reload()
    expect(page.get_by_role("rowheader")).to_have_text([re.compile("^api")])
    page.go_back()

    page.get_by_label("Group by label").select_option("env")
    expect_grid(page, ["web", "api"], ["prod"])
    expect(page.get_by_role("link", name="web in prod")).to_contain_text("1/2 Failing")
    page.get_by_role("link", name="prod 2 clusters").click()
    expect(page.get_by_label("Cluster label")).to_have_value("env=prod")
    expect_grid(page, ["web", "api"], ["us", "eu"])

    page.goto("/?offset=1&clusterOffset=1")
    expect_grid(page, ["api"], ["eu"])
    button(page, "Previous apps").click()
    button(page, "Previous clusters").click()
    expect_grid(page, ["web", "api"], ["us", "eu"])

    page.goto("/?offset=50")
    page.get_by_role("link", name="Go to the first page").click()
    expect_grid(page, ["web", "api"], ["us", "eu"])

    page.get_by_role("searchbox").fill(MARKUP)
    page.get_by_role("link", name="Clear the filters").click()
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect_grid(page, ["web", "api"], ["us", "eu"])


def test_the_keyboard_keeps_its_place_while_the_grid_changes(ferry, page, visit, apps):
    visit("view")
    expect_grid(page, ["web", "api"], ["us", "eu"])
    page.keyboard.press("/")
    page.keyboard.type("we")
    expect(page.get_by_role("rowheader")).to_have_count(1)
    page.keyboard.type("b")
    expect(page).to_have_url("/?search=web")
    page.get_by_role("searchbox").clear()
    expect_grid(page, ["web", "api"], ["us", "eu"])

    page.get_by_role("link", name="OK 1").focus()
    for key in ("Tab", "ArrowDown", "End", "ArrowRight"):
        page.keyboard.press(key)
    cell = page.get_by_role("link", name="api on eu")
    expect(cell).to_be_focused()

    ferry.edit(apps, overrides=None)
    expect_grid(page, ["api", "web"], ["eu", "us"])
    expect(cell).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("api")


def test_an_empty_fleet_fills_by_itself_but_not_in_a_hidden_tab(ferry, page, visit, ns):
    def set_hidden(is_hidden):
        page.evaluate(
            """value => {
                Object.defineProperty(document, "hidden", { value, configurable: true });
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            is_hidden,
        )

    visit("view")
    expect(page.get_by_text("No apps yet")).to_be_visible()
    page.clock.install()
    await_polls(page)
    set_hidden(True)
    ferry.place(propagation(ns, named(configmap(ns))), configmap(ns))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.clock.run_for(10_000)
    expect(page.get_by_text("No apps yet")).to_be_visible()
    assert not requests

    set_hidden(False)
    expect_grid(page, ["policy"], ["eu", "us"])


def test_an_admin_sees_the_queue_and_can_choose_dark(ferry, page, visit):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    visit("admin", namespace="")
    queue = page.get_by_role("link", name=re.compile(r"Queue: \d+ waiting"))
    expect(queue).to_have_attribute("href", f"http://{ferry.flower_address}")

    light = background()
    page.emulate_media(color_scheme="dark")
    dark = background()
    page.emulate_media(color_scheme="light")
    button(page, "Switch between light and dark").click()
    page.reload()
    assert background() == dark != light
