"""Tests that lease inboxes, and the application that mails them, often late."""

from datetime import datetime, timedelta

from tests.simulation.machine import require
from tests.support.mail import through_ses


class Testers:
    weights = {"lease": 4, "send": 4, "look": 5, "release": 2}

    def __init__(self, machine):
        self.machine, self.leases, self.released = machine, [], set()

    def lease(self, replica, dice):
        inbox = dice.choice(["default", "single", "single"])
        answer = self.machine.request(
            replica, "POST", f"/v1/inboxes/{inbox}/leases", {"duration": "2m"}
        )
        if answer.status == 201:
            self.leases.append(answer.json)
            now = self.machine.now + timedelta(seconds=2)
            holding = [
                each["id"]
                for each in self.leases
                if each["address"] == answer["address"]
                and each["id"] not in self.released
                and now < datetime.fromisoformat(each["expires_at"])
            ]
            require(len(holding) <= 1, "an address has one lease at a time", holding)

    def send(self, replica, dice):
        if self.leases:
            self.mail(replica, dice.choice(self.leases[-3:]))

    def look(self, replica, dice):
        if self.leases:
            lease = dice.choice(self.leases[-3:])
            answer = self.machine.request(replica, "GET", f"/v1/leases/{lease['id']}/message")
            require(answer.json.get("code") != "lease_not_found", "an id once given is never 404")
            require(
                answer.status != 200 or lease["id"] in answer["text"],
                "no lease sees another's mail",
            )

    def release(self, replica, dice):
        if self.leases:
            self.released.add((lease := dice.choice(self.leases[-3:]))["id"])
            self.machine.request(replica, "DELETE", f"/v1/leases/{lease['id']}")

    def receive(self, sent):
        self.leases.append(sent.data["lease"])
        self.released.add(sent.data["lease"]["id"])  # Dibs ends it whenever the check is decided.

    def conclude(self, _is_healthy):
        pass

    def mail(self, replica, lease):
        raw = f"Subject: Confirm\n\n{lease['label']} {lease['id']}".encode()
        through_ses(self.machine, lease["address"], raw, on=self.machine.replicas[replica])
