"""Which sends count as messages, their list, and their content in pieces."""

from base64 import b64decode

import pytest

from dibs.features.inboxes.ses import receive
from dibs.model.codec import convert
from dibs.model.inboxes import Message
from tests.inboxes.test_ses_and_checks import lease, message
from tests.support.mail import compose, through_ses


def test_two_sends_with_no_message_id_are_two_messages_and_a_resent_event_is_not(quick):
    taken = lease(quick)
    for _ in range(2):
        quick.invoke(
            "Mail", receive, through_ses(quick, taken["address"], b"Subject: Hi\r\n\r\nHi")
        )
    second = message(quick, taken, f"after={message(quick, taken)['id']}")
    assert second.status == 200
    assert message(quick, taken, f"after={second['id']}").status == 404


@pytest.mark.slow
def test_the_list_is_paged_by_count_and_by_size(quick):
    taken = lease(quick)
    for number in range(6):
        through_ses(quick, taken["address"], compose("word " * 70_000, subject=f"No. {number}"))
    path = f"/v1/leases/{taken['id']}/messages"
    first = quick.get(path)
    rest = quick.get(f"{path}?after={first['next']}")
    assert [each["subject"][-1] for each in first["items"] + rest["items"]] == list("012345")
    assert rest["items"] and rest["next"] is None
    assert len(quick.get(f"{path}?limit=1")["items"]) == 1
    assert [each["subject"] for each in quick.get(f"{path}?subject=3")["items"]] == ["No. 3"]


def test_a_lease_reads_only_its_own_copy_and_never_as_a_page(quick):
    ours, theirs, third = (lease(quick) for _ in range(3))
    raw = compose(files={"page.html": b"<h1>Hi</h1>"})
    for taken in (ours, theirs):
        through_ses(quick, taken["address"], f"X-For: {taken['label']}\r\n".encode() + raw)
    found = message(quick, ours)
    assert found["headers"][0] == {"name": "X-For", "value": ours["label"]}

    def get(taken, part):
        return quick.get(f"/v1/leases/{taken['id']}/messages/{found['id']}/{part}")

    assert b64decode(get(ours, "raw")["content"]).startswith(f"X-For: {ours['label']}".encode())
    page = get(ours, "attachments/0?offset=4")
    assert (b64decode(page["content"]), page["size"], page["next"]) == (b"Hi</h1>", 11, None)
    assert page.headers["content-type"] == "application/json"
    assert [get(third, part).status for part in ("raw", "attachments/0")] == [404, 404]
    wrong = ["attachments/1", "attachments/x", "attachments/0?offset=12", "raw?offset=-1"]
    assert [get(ours, part).status for part in wrong] == [404, 400, 400, 400]


def test_a_link_is_found_by_its_text_or_address_and_a_code_by_its_shape(quick):
    taken = lease(quick)
    html = (
        '<a href="https://a.test/?from=confirm"><img></a><a href="https://a.test/no">Do not confirm'
        '</a> <a href="https://a.test/yes">CONFIRM</a><p>Order 1234567890, seat b, gate 4711.'
    )
    through_ses(quick, taken["address"], f"Content-Type: text/html\r\n\r\n{html}".encode())
    found = convert(message(quick, taken).json, Message)
    assert [found.link(each)[15:] for each in ("Confirm", "not", "/yes")] == ["yes", "no", "yes"]
    assert (found.code(r"\d{4}"), found.code(r"seat (\w)")) == ("4711", "b")
    with pytest.raises(LookupError, match=r"CONFIRM <https://a\.test/yes>"):
        found.link("Reset")
    with pytest.raises(LookupError, match="no code like"):
        found.code(r"\d{6}")


def test_a_missing_link_lists_the_others_without_their_tokens(quick):
    taken = lease(quick)
    html = (
        '<a href="https://me:secret@a.test/go?t=a secret">Ready? Go</a>'
        '<a href="https://a.test/v#secret">a.test/v#secret</a>'
    )
    through_ses(quick, taken["address"], f"Content-Type: text/html\r\n\r\n{html}".encode())
    with pytest.raises(LookupError) as miss:
        convert(message(quick, taken).json, Message).link("Reset")
    listed = str(miss.value).split("\n  ")[1:]
    assert listed == ["Ready? Go <https://a.test/go>", "a.test/v <https://a.test/v>"]
