"""Each shape that the API refuses, as a function that writes it at a builder's leaf."""

import io

from pypdf import PdfWriter

from tests.repair.damage import image, medium, png, text, thinking
from tests.support.strict_api import FOREIGN, STALE


def pdf(pages=1, password=None, padding=0):
    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(99, 99)
    if padding:
        writer.add_attachment("padding", bytes(padding))
    if password:
        writer.encrypt(password)
    writer.write(file)
    return file.getvalue()


def document(data):
    return medium("document", "application/pdf", data)


def api_error(b, words="API Error: 400 invalid request", **fields):
    b.assistant(words, context=0, isApiErrorMessage=True, **fields)
    b.lines[-1]["message"]["model"] = "<synthetic>"


def returning(b, output, **fields):
    b.user("M_SAID run it")
    b.exchange(output=output, **fields)


def empty_name(b):
    b.user("M_SAID run it")
    b.exchange("", {}, "No such tool", error=True)


def long_name(b):
    b.user("M_SAID run it")
    b.exchange("Bash" * 60, {}, "No such tool", error=True)


def empty_error(b):
    returning(b, "", error=True)


def untyped_part(b):
    returning(b, [{"text": "M_KEPT"}])


def stray_member(b):
    returning(b, [{**text("M_KEPT"), "annotations": {}}])


def unknown_part(b):
    returning(b, [text("M_KEPT"), {"type": "resource_link", "uri": "file:///a"}])


def image_in_error(b):
    returning(b, [text("M_KEPT"), image()], error=True)


def wrong_media_type(b):
    returning(b, [medium("image", "image/jpeg", png())])


def vector_image(b):
    returning(b, [medium("image", "image/svg+xml", b"<svg/>")])


def cut_image(b):
    returning(b, [medium("image", "image/png", png()[:40])])


def empty_image(b):
    b.user([text("M_KEPT see this"), medium("image", "image/png", b"")])


def heavy_image(b):
    returning(b, [image(padding=4_500_000)])


def encrypted_pdf(b):
    b.user([text("M_KEPT read this"), document(pdf(password="x"))])


def long_pdf(b):
    b.user([text("M_KEPT read this"), document(pdf(120))])


def heavy_pdfs(b):
    block = document(pdf(padding=3_000_000))
    for _ in range(9):
        returning(b, "PDF file read")
        b.user([block], isMeta=True)


def foreign_thinking(b):
    b.user("M_SAID think")
    b.assistant(thinking("Weighing", f"{FOREIGN}-1"), "M_KEPT")


def foreign_redaction(b):
    b.user("M_SAID think")
    b.assistant({"type": "redacted_thinking", "data": f"{FOREIGN}-1"}, "M_KEPT")


def served(b, tool, content, call=None, between=None, has_call=True, has_result=True):
    b.user("M_SAID look it up")
    call, reply = call or f"srvtoolu_{b.count}", f"served{b.count}"
    name = "tool_search_tool_regex" if tool == "tool_search" else tool
    b.assistant("Looking", response=reply)
    if has_call:
        b.assistant(
            {"type": "server_tool_use", "id": call, "name": name, "input": {}}, response=reply
        )
    if between:
        between(b)
    if has_result:
        result = {"type": f"{tool}_tool_result", "tool_use_id": call, "content": content}
        b.assistant(result, response=reply)
    b.assistant("M_KEPT", response=reply)


def advice(sealed="b2s="):
    return {"type": "advisor_redacted_result", "encrypted_content": sealed}


def reminder(b):
    b.user("<system-reminder>The session has a new name.</system-reminder>", isMeta=True)


def command(b):
    b.node("system", subtype="local_command", content="<command-name>/usage</command-name>")
    output = "<local-command-stdout>Closed</local-command-stdout>"
    b.node("system", subtype="local_command", content=output)


def foreign_server_id(b):
    served(b, "web_search", [], f"call-{b.count}")


def orphaned_search(b):
    served(b, "web_search", [], has_call=False)


def unanswered_search(b):
    served(b, "web_search", [], has_result=False)


def split_search(b):
    served(b, "web_search", [], between=reminder)


def gone_tool(b):
    references = [{"type": "tool_reference", "tool_name": "mcp__gone__soil"}]
    served(
        b, "tool_search", {"type": "tool_search_tool_search_result", "tool_references": references}
    )


def stale_advice(b):
    served(b, "advisor", advice(STALE))


def orphaned_advice(b):
    served(b, "advisor", advice(), has_call=False)


def advice_split_by_reminder(b):
    served(b, "advisor", advice(), between=reminder)


def advice_split_by_command(b):
    served(b, "advisor", advice(), between=command)
