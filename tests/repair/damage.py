"""Each kind of damage, as a function that writes it at a builder's leaf."""

import base64
import copy
import struct
from zlib import compress, crc32

from tests.support.builder import encode

# The framing of a real signature: field 2 states its length, and holds a header in field 1.
SIGNATURE = base64.b64encode(b"\x12\xa4\x01\x0a\x46\x08" + bytes(161) + b"\x18\x01").decode()
ABSENT = "99999999-0000-4000-8000-000000000000"


def text(words):
    return {"type": "text", "text": words}


def thinking(words, signature=SIGNATURE):
    return {"type": "thinking", "thinking": words, "signature": signature}


def png(width=64, padding=0):
    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", crc32(name + data))

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, 1, 8, 0, 0, 0, 0))
    rest = chunk(b"IDAT", compress(bytes(width + 1))) + chunk(b"paDd", bytes(padding))
    return b"\x89PNG\r\n\x1a\n" + head + rest + chunk(b"IEND", b"")


def medium(kind, media_type, data):
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": kind, "source": source}


def image(width=64, padding=0):
    return medium("image", "image/png", png(width, padding))


def orphaned_result(b):
    b.result("toolu_gone", "M_ORPHAN")


def orphaned_answer(b):
    b.result("toolu_gone", "answered", toolUseResult={"answers": {"Which?": f"M_SAID{b.count}"}})


def unanswered_call(b):
    b.user("Run it")
    b.call(arguments={"command": "M_UNANSWERED"})
    b.user("Never mind")
    b.assistant("As you wish")


def late_result(b):
    b.user("Run it")
    call = b.call()
    b.user("Still there?")
    b.assistant("Waiting")
    b.result(call, "M_LATE")


def skipped_call(b):
    prompt = b.user("Run it")
    b.result(b.call(), "M_SKIPPED", parent=prompt)


def empty_tool_id(b):
    b.user("Run it")
    b.result(b.call(call_id=""))


def repeated_exchange(b):
    b.user("Run it")
    call = b.exchange(output="M_TWICE")
    b.result(b.call(call_id=call), "M_TWICE")


def repeated_result(b):
    b.user("Run it")
    b.result(b.exchange(output="M_TWICE"), "M_TWICE")


def repeated_record(b):
    b.user("Say it once")
    b.add(copy.deepcopy(b.lines[-1]))


def reused_id(b):
    b.user("Run it")
    call = b.exchange(output="M_FIRST")
    b.result(b.call(arguments={"command": "other"}, call_id=call), "M_SECOND")


def second_result(b):
    b.user("Run it")
    b.result(b.exchange(output="M_FIRST"), "M_SECOND")


def invalid_id(b):
    b.user("Run it")
    b.result(b.call(call_id=f"functions.Bash:{b.count}"))


def blank_block(b):
    b.user([text(""), text("Go on")])
    b.assistant("\n\n", response=f"blank{b.count}")


def blank_prompt(b):
    b.user("   ")


def blank_in_result(b):
    b.user("Run it")
    b.exchange(output=[text(""), text("done")])


def glued_record(b):
    b.user("M_GLUED")
    b.lines[-1] = b'{"parentUuid":null,"type":"assistant","message":{"id":"ms' + encode(b.lines[-1])


def nul_run(b):
    b.user("M_GLUED")
    b.lines[-1] = bytes(300) + encode(b.lines[-1])


def stray_bom(b):
    b.user("M_GLUED")
    b.lines[-1] = b"\xef\xbb\xbf" + encode(b.lines[-1])


def torn_line(b):
    b.add(b'{"type":"queue-operation","content":"half of')


def torn_parent(b):
    b.assistant("Lost in the tear")
    b.lines[-1] = encode(b.lines[-1])[:-30]


def lone_surrogate(b):
    b.user("Cut in half: HALF")
    b.lines[-1] = encode(b.lines[-1]).replace(b"HALF", b"\\ud83d")


def unsigned_thinking(b):
    b.user("Think")
    b.assistant({"type": "thinking", "thinking": "M_BAD"}, "Done thinking")


def cut_signature(b):
    b.user("Think")
    response = f"cut{b.count}"
    b.assistant(thinking("M_BAD", SIGNATURE[:100]), response=response)
    b.assistant("Done thinking", response=response)


def missing_parent(b):
    b.user("After the gap", parent=f"{ABSENT[:-6]}{b.count:06}")


def malformed_parent(b):
    b.user("After the gap", parent=17)


def wide_image(b):
    b.user([text("Look"), image(9000)])


def heavy_image(b):
    b.user("Look")
    b.exchange("Read", {"file_path": "/a.png"}, [image(padding=8 << 20)])


def many_images(b):
    b.user([text("Look"), *[image()] * 603])


def huge_line(b):
    b.user("Dump it")
    b.exchange(output="M_DUMP " + "row " * (3 << 19), toolUseResult={"stdout": "x" * (1 << 20)})


def empty_pages(b):
    b.user("Read it")
    b.exchange("Read", {"file_path": "/a.txt", "pages": ""})
