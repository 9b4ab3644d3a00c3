"""dibs.js as a package: installed with npm, checked by tsc, and run against `dibs dev`."""

import json
import re
import shutil
import smtplib
from email.message import EmailMessage
from urllib.parse import parse_qsl, urlsplit

import msgspec
import pytest

from dibs import __version__
from dibs.model.inboxes import Lease, Message, Miss, NearMiss
from dibs.model.problems import Problem
from dibs.model.publishes import Deployment, Status
from dibs.tools.local.server import Outgoing, serving
from tests.support.browser import FLAGS, chromium
from tests.support.live import ROOT, needs
from tests.support.mail import compose
from tests.support.node import MODULE, node, run

TOOLS = ROOT / ".tools/npm/node_modules"
TYPES = MODULE.with_suffix(".d.ts")
PARTS = sorted(MODULE.parent.glob("dibs-*.js"))
RECIPE = ROOT / "docs/recipes/signup.spec.mts"


def tool(name):
    needs("node", "Node 20")
    return needs(str(TOOLS / ".bin" / name), "it with `make tools`")


def install(source, folder):
    (folder / "package.json").write_text("{}")
    run(needs("npm", "npm"), "install", "--offline", "--no-audit", source, cwd=folder)


def send(dibs, to, subject, text="", sender="shop@example.com"):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = sender, to, subject
    mail.set_content(text)
    with smtplib.SMTP(dibs.smtp, local_hostname="localhost") as smtp:
        smtp.send_message(mail)


@pytest.fixture(scope="module")
def shop(running):
    """An application that confirms sign-ups by mail, and sends any other mail on request."""

    class Shop:
        def __call__(self, incoming):
            target = urlsplit(incoming.target)
            query = dict(parse_qsl(target.query))
            page = f"<h1>Welcome to the {query.get('plan')} plan</h1>"
            if target.path == "/send":
                send(self.dibs, **query)
            elif incoming.method == "POST":
                address = dict(parse_qsl(incoming.body.decode()))["email"]
                link = f"{self.url}/confirm?plan={query['plan']}"
                send(self.dibs, address, "Confirm your account", f"Open {link} to begin.")
                page = "Check your mail."
            elif target.path == "/signup":
                page = "<form method=post><label>Email<input name=email></label><button>Sign up"
            return Outgoing(200, page.encode(), {"content-type": "text/html"})

    site = Shop()
    site.url = running.enter_context(serving(site))
    return site


@pytest.fixture(scope="module")
def dibs(cluster, shop):
    inboxes = {
        "default": {"type": "ses", "domain": "checks.test"},
        "single": {"type": "ses", "address": "only@checks.test"},
    }
    (shop.dibs,) = cluster({"inboxes": inboxes}, 1, "--parameter", f"AllowedOrigins={shop.url}")
    return shop.dibs


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's project: the checkout installed by its path, Playwright Test and the recipe."""
    tool("playwright")
    folder = tmp_path_factory.mktemp("project")
    install(ROOT, folder)
    for scope in ("@playwright", "@types"):
        (folder / "node_modules" / scope).symlink_to(TOOLS / scope)
    shutil.copy(RECIPE, folder)
    return folder


def test_an_install_from_git_has_only_the_module_and_its_types(tmp_path):
    git, clone, user = needs("git", "git"), tmp_path / "clone", tmp_path / "user"
    shutil.copytree(MODULE.parent, clone / MODULE.parent.relative_to(ROOT))
    for name in ("package.json", ".gitignore", "template.yaml"):
        shutil.copy(ROOT / name, clone)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for words in (["init"], ["add", "."], [*author, "commit", "--message=All"]):
        run(git, *words, cwd=clone)
    user.mkdir()
    install(f"git+{clone.as_uri()}", user)
    files = {path.name for path in (user / "node_modules/dibs").rglob("*") if path.is_file()}
    assert files == {"package.json", "dibs.js", "dibs.d.ts", *(part.name for part in PARTS)}
    assert node("return typeof Dibs;", cwd=user) == "function"


def test_the_package_has_the_version_of_the_service():
    version = json.loads((ROOT / "package.json").read_text())["version"]
    assert version.replace("-", ".") == __version__


def test_the_module_and_the_recipe_agree_with_the_types(project):
    (project / "misuse.mts").write_text(
        'import { Dibs } from "dibs";\n'
        "// @ts-expect-error\n"
        '(await new Dibs().lease()).wait({ timeout: "1m" });\n'
    )
    options = ["--noEmit", "--strict", "--checkJs", "--module", "nodenext", "--types", "node"]
    assert run(tool("tsc"), *options, MODULE, RECIPE.name, "misuse.mts", cwd=project) == ""


@pytest.mark.parametrize("shape", [Deployment, Lease, Message, NearMiss, Problem])
def test_the_types_have_the_fields_that_the_server_sends(shape):
    body = re.search(rf"interface {shape.__name__} {{(.*?)\n}}", TYPES.read_text(), re.DOTALL)[1]
    sent = {field.encode_name for field in msgspec.structs.fields(shape)}
    assert set(re.findall(r"^  (\w+)\??:", body, re.MULTILINE)) == sent


def test_the_types_have_every_status_and_reason():
    assert set(re.findall(r'"(\w+)"', TYPES.read_text())) >= {*Status, *Miss}


@pytest.mark.slow
def test_the_playwright_recipe_passes_in_two_workers(dibs, shop, project):
    launch = {"executablePath": needs("chromium", "Debian's chromium"), "args": FLAGS}
    config = {"workers": 2, "use": {"baseURL": shop.url, "launchOptions": launch}}
    (project / "playwright.config.mjs").write_text(f"export default {json.dumps(config)};")
    key = dibs.client.create_key(["inbox"]).key
    output = run(tool("playwright"), "test", cwd=project, DIBS_URL=dibs.url, DIBS_API_KEY=key)
    assert "2 passed" in output


def test_a_wait_picks_by_subject_sender_and_order_and_explains_a_miss(dibs, shop):
    body = """
    const inbox = await new Dibs().lease();
    const send = (subject, sender) => fetch(
      `${process.env.SHOP}/send?${new URLSearchParams({ to: inbox.address, subject, sender })}`);
    const early = inbox.wait({ subject: "one & all" });
    await new Promise((resume) => setTimeout(resume, 500));
    await send("One & all", "a@example.com");
    const first = await early;
    await send("Two", "b@example.com");
    const later = [await inbox.wait({ after: first }), await inbox.wait({ from: "b@example" })];
    await inbox.release();
    const miss = await failure(inbox.wait({ subject: "Three", timeout: 3_600_000 }));
    return [[first, ...later].map((message) => message.subject), miss];
    """
    subjects, miss = node(body, dibs.url, dibs.key, SHOP=shop.url)
    assert subjects == ["One & all", "Two", "Two"]
    assert (miss["name"], miss["code"]) == ("DibsError", "no_matching_message")
    assert miss["near_misses"][0]["reason"] == "wrong_subject" and "subject" in miss["message"]


def test_a_lease_lists_counts_downloads_and_expects_no_mail(dibs):
    body = """
    const inbox = await new Dibs().lease();
    await inbox.expectNone({ within: 100 });
    const both = inbox.messages({ atLeast: 2 });
    await fetch(`${process.env.SENDER}/?${inbox.address}`);
    const [message, other] = await both;
    const file = await inbox.attachment(message, "a.pdf");
    const raw = new TextDecoder().decode(await inbox.raw(other));
    const refusals = [
      await failure(inbox.expectNone({ within: 60_000 })),
      await failure(inbox.messages({ atLeast: 3, timeout: 0 })),
      await failure((async () => message.link("Reset"))()),
      await inbox.release().then(() => failure(inbox.expectNone({ within: 100, after: other }))),
    ];
    const found = [message.link("CONFIRM"), message.code(/\\d{4}/), message.code("seat (\\\\w+)")];
    return [found, [file.length, file.at(-1)], raw.slice(0, 5), refusals.map((e) => e.message)];
    """

    def send(incoming):
        text = "Order 12345678, seat b, gate 4711. https://a.test/logo https://a.test/confirm"
        with smtplib.SMTP(dibs.smtp, local_hostname="localhost") as smtp:
            for files in ({"a.pdf": bytes(range(256)) * 16_000}, {}):
                smtp.sendmail(
                    "a@a.test", incoming.target.partition("?")[2], compose(text, files=files)
                )
        return Outgoing(200, b"")

    with serving(send) as sender:
        found, file, raw, refusals = node(body, dibs.url, dibs.key, SENDER=sender)
    assert (found, file, raw) == (
        ["https://a.test/confirm", "4711", "b"],
        [4_096_000, 255],
        "From:",
    )
    wanted = ["Expected no mail", "2 of 3 messages", "<https://a.test/logo>", "lease ended"]
    assert all(map(str.__contains__, refusals, wanted)), refusals


def test_a_link_into_the_console_serves_as_the_url(dibs):
    body = "return (await new Dibs().lease()).address;"
    assert "@" in node(body, f"{dibs.url}/#alerts/db", dibs.key)


def test_a_single_address_is_waited_for(dibs):
    body = """
    const dibs = new Dibs();
    const first = await dibs.lease("single", { duration: "1h" });
    const next = dibs.lease("single");
    const impatient = await failure(dibs.lease("single", { timeout: 600 }));
    await first.release();
    const unknown = await failure(dibs.lease("nonsense"));
    return [impatient.code, unknown.code, (await next).address, (await next).id !== first.id];
    """
    assert node(body, dibs.url, dibs.key) == ["inbox_leased", "not_found", "only@checks.test", True]


def test_a_page_on_an_allowed_origin_can_lease_and_release(dibs, shop):
    script = """async ([url, key]) => {
      const { Dibs } = await import(`${url}/page/dibs.js`);
      const inbox = await new Dibs({ key }).lease();
      await inbox.release();
      return inbox.wait().catch((error) => error.code);
    }"""
    with chromium() as browser:
        tab = browser.new_page()
        tab.goto(shop.url)
        assert tab.evaluate(script, [dibs.url, dibs.key]) == "no_matching_message"
