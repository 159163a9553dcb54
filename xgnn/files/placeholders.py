"""What a failed download or checkout leaves in a file's place."""

import codecs


def placeholder(content: bytes) -> str | None:
    """What the file is and what to do, to follow "it is"; or None. Its start is enough."""
    start = content[:1024].removeprefix(codecs.BOM_UTF8).lstrip().lower()
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer; run `git lfs pull`"
    if start.startswith((b"<!doctype", b"<html", b"<?xml", b"<!--")):
        return "a web page, in HTML or XML; download the file itself"
    return None
