"""From a red cell to the cause."""

from playwright.sync_api import expect

from kubeferry.sandbox.kubelet import Kubelet
from tests.support.browser import MARKUP, assert_fits_a_phone, await_polls, button, region
from tests.support.charts import App, workload
from tests.support.log_server import log_server
from tests.support.objects import configmap, named, propagation, remote_cluster, replace_op
from tests.support.waiting import eventually

NODE = "behind-the-page"


def test_one_click_shows_the_object_the_pod_the_cause_and_the_logs(
    ferry, sandbox, eu, page, visit, ns
):
    web = workload(ns, "web", "2-crash")
    web["spec"]["template"]["spec"]["nodeName"] = NODE
    with log_server(sandbox) as logs, logs.node(eu, NODE), Kubelet({"eu": eu.client}, ns) as pods:
        pods.head_start = 120
        App(ferry, ns, clusters=["eu"]).release(web)
        visit("view")
        cell = page.get_by_role("link", name="policy on eu: Failing")
        expect(cell).to_contain_text("2-crash")
        (pod,) = (each.key.name for each in pods.ran)
        logs.logs[pod] = f"\x1b[31mpanic:\x1b[0m {MARKUP}\n".encode()

        cell.click()
        found, log = region(page, f"Deployment {ns}/web"), page.get_by_role("log")
        expect(found).to_contain_text(f"Pod {pod}")
        expect(found).to_contain_text("CrashLoopBackOff")
        expect(log).to_have_text(f"panic: {MARKUP}")
        assert_fits_a_phone(page)

        paths = set()
        page.on("request", lambda request: paths.add(request.url.split("/")[5].split("?")[0]))
        await_polls(page)
        assert paths == {"policy"}

        page.get_by_label("Previous run").uncheck()
        page.get_by_label("Follow").check()
        expect(log).to_contain_text("panic")
        logs.goes_on.set()
        expect(log).to_contain_text("last")
        expect(page.get_by_label("Follow")).not_to_be_checked()

        logs.logs[pod] = b"it has restarted\n"
        button(page, "Read again").click()
        expect(log).to_have_text("it has restarted")


def test_a_copy_that_was_never_written_shows_what_the_hub_recorded(ferry, page, visit, ns):
    broken = [{"jsonPatch": [replace_op("/data/nothing", "x")]}]
    policy = propagation(ns, named(configmap(ns)), overrides=broken)
    ferry.place(policy, configmap(ns), reason="OverrideFailed")

    visit("view", f"/policy?policy=Propagation/{ns}/policy")
    page.get_by_role("link", name="See why").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("policy on eu")
    expect(page.get_by_text(f"ConfigMap {ns}/conf").first).to_be_visible()
    expect(page.get_by_role("main")).to_contain_text("nothing")

    ferry.edit(remote_cluster("eu"), suspend=True)
    eventually(lambda: read_again(page).get_by_text("Tried just now").is_visible())
    expect(page.get_by_text("eu could not be read")).to_be_visible()


def read_again(page):
    with page.expect_response(lambda reply: "/api/v1/failure?" in reply.url):
        button(page, "Read again").click()
    return page
