"""A tester on plain aioxmpp that imports nothing of maest: python extremes.py PROFILE

It suggests each parameter's extreme values. The protocol is in ontology/README.md.
"""

import asyncio
import itertools
import json
import secrets
import sys

import aioxmpp
import aioxmpp.dispatcher
import aioxmpp.forms
import aioxmpp.security_layer
import OpenSSL.crypto
import tomli

DOMAIN, FORM_TITLE = "maest.internal", "spade:x:metadata"
FACILITATOR = aioxmpp.JID.fromstr(f"facilitator@{DOMAIN}")
REGISTRATION = {"kind": "register", "role": "Extremes"}
CAPABILITY = {
    "kind": "capability",
    "activity": "test_case_generation",
    "method": "boundary_values",
    "inputs": [{"type": "object_under_test", "format": "python"}],
}
EXTREMES = {
    "int": [0, -1, 2**31 - 1, -(2**63)],
    "float": [0.0, 1e308, 5e-324],
    "str": ["", " ", "\U0010ffff"],
    "list": [[]],
}


def suggestions(unit):
    required = [parameter for parameter in unit["parameters"] if not parameter["default"]]
    columns = [EXTREMES.get(p["annotation"].partition("[")[0], [None]) for p in required]
    rows = itertools.islice(itertools.product(*columns), 100)
    cases = [{"arguments": ", ".join(map(repr, row))} for row in rows]
    return {"kind": "suggestions", "cases": cases}


def connect(profile):
    authority = OpenSSL.crypto.load_certificate(OpenSSL.crypto.FILETYPE_PEM, profile["ca"].encode())

    class OwnAuthority(aioxmpp.security_layer.CertificateVerifier):
        """It has signed one certificate, so there is no name to check."""

        def setup_context(self, context, transport):
            super().setup_context(context, transport)
            context.get_cert_store().add_cert(authority)

        def verify_callback(self, connection, certificate, error, depth, is_valid):
            return bool(is_valid)

        async def post_handshake(self, transport):
            pass

    security = aioxmpp.make_security_layer(profile["password"])
    return aioxmpp.Client(
        aioxmpp.JID.fromstr(f"{profile['account']}@{DOMAIN}/extremes-{secrets.token_hex(3)}"),
        security._replace(certificate_verifier_factory=OwnAuthority),
        override_peer=[(profile["host"], profile["port"], aioxmpp.connector.STARTTLSConnector())],
    )


async def work(profile):
    client = connect(profile)

    def send(performative, content, **thread):
        metadata = {"performative": performative, "language": "json", **thread}
        form = aioxmpp.forms.Data(aioxmpp.forms.DataType.FORM)
        form.title = FORM_TITLE
        for name, value in metadata.items():
            form.fields.append(aioxmpp.forms.Field(var=name.replace("_", "-"), values=[value]))
        message = aioxmpp.Message(aioxmpp.MessageType.CHAT, to=FACILITATOR)
        message.body[None] = json.dumps(content)
        message.xep0004_data.append(form)
        if client.established:
            client.enqueue(message)

    def receive(message):
        if message.from_.bare() != FACILITATOR:
            return
        metadata = {f.var: f.values[0] for form in message.xep0004_data for f in form.fields}
        match json.loads(message.body.any()):
            case {"kind": "pulse", "known": False}:
                client.enqueue(aioxmpp.Presence(to=FACILITATOR))
                send("request", REGISTRATION, reply_with="registration")
                send("inform", CAPABILITY, reply_with="capability")
            case {"kind": "task", "work": {"kind": "suggest", "unit": unit}}:
                send("inform", suggestions(unit), in_reply_to=metadata["reply-with"])
            case {"kind": "done"} if metadata["in-reply-to"] == "capability":
                print("joined", file=sys.stderr, flush=True)
            case {"kind": "reason", "text": text}:
                print(text, file=sys.stderr, flush=True)

    dispatcher = client.summon(aioxmpp.dispatcher.SimpleMessageDispatcher)
    dispatcher.register_callback(aioxmpp.MessageType.CHAT, None, receive)
    async with client.connected():
        while client.running:
            send("inform", {"kind": "heartbeat"}, reply_with="heartbeat")
            await asyncio.sleep(2)


def main():
    with open(sys.argv[1], "rb") as file:
        asyncio.run(work(tomli.load(file)))


if __name__ == "__main__":
    main()
